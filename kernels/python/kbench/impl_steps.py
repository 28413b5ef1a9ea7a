"""A Python function as the steps of a kb_impl."""

import ctypes
import importlib
import importlib.util
import json
from collections.abc import Callable, Mapping
from typing import Any

from . import abi, framework, packages, peak_memory, provenance, setup_work
from .case import Case, answers_by_name, check_names, shaped_like
from .declare import ImplDeclaration
from .errors import Error, Unsupported, as_step, encode
from .returned import settled


def import_optional(module: str) -> None:
    """Only the package's own absence is a skip. One that is there and broken is an error."""
    package = module.partition(".")[0]
    if not importlib.util.find_spec(package):
        raise Unsupported(f'the Python package "{package}" is not installed')
    importlib.import_module(module)


class ImplSteps:
    """Serves one case at a time. `call` is always a pointer to an abi.Call."""

    case: Case
    timed: Callable[[], object]

    def __init__(self, declared: ImplDeclaration) -> None:
        self.declared = declared
        self.why = encode(declared.why) if declared.why else None
        self.report_text = ctypes.create_string_buffer(1)
        self.peak_bytes: int | None = None
        self.forget()

    def forget(self) -> None:
        self.timed = lambda: None
        self.buffers: dict[str, Any] = {}
        self.returned: object = None
        self.graph: Any = None  # owns the memory that the runner's copy of it uses
        self.copied: dict[str, str] = {}

    def needs(self, call: Any, needs: Any) -> None:
        declared = self.declared
        case = self.case = Case(declared.operator, call[0])
        if declared.supports and case.evaluate(declared.supports) is False:
            raise Unsupported("the impl does not support these params")
        for module in declared.requires:
            import_optional(module)
        inputs = case.with_role(abi.KB_INPUT, abi.KB_IN_PLACE, abi.KB_ABSENT)
        check_names(declared.overwrites, inputs, "overwrites has")
        outputs = case.with_role(abi.KB_OUTPUT, abi.KB_IN_PLACE, abi.KB_ABSENT)
        check_names(declared.outputs or (), outputs, "outputs has")
        own = case.evaluate(declared.tolerance)
        if not isinstance(own, Mapping):
            own = dict.fromkeys(outputs, own)
        check_names(own, outputs, "the tolerance is for")

        needs[0].loads_libraries = True
        needs[0].tolerance_why = self.why
        for i, name in enumerate(case.names):
            if declared.outputs is not None and name not in declared.outputs:
                needs[0].omitted_outputs |= 1 << i
            if own.get(name) and case.roles[name] != abi.KB_ABSENT:
                needs[0].tolerances[i] = own[name].to_abi()

    def refresh(self, call: Any) -> None:
        self.forget()
        case = self.case
        case.copies.clear()
        case.wrap_tensors(call[0])
        self.buffers = dict(case.tensors)
        for name in case.with_role(abi.KB_INPUT):
            if name in self.declared.overwrites:
                case.tensors[name] = framework.copy_of(self.buffers[name])
                case.copies.append((case.tensors[name], self.buffers[name]))
        self.timed = case.bind(self.declared.function)
        if self.declared.setup:
            timed = self.timed()
            if not callable(timed):
                raise Error("with setup=True the function must return the function to time")
            self.timed = timed

    def prepare(self, call: Any) -> None:
        self.refresh(call)
        self.reset(call)
        if self.declared.setup:
            call[0].setup_work = self.judge_setup(call)
        else:
            self.launch(call)  # compiles and tunes
        self.reset(call)
        with provenance.tuned_configs(self.case.config):
            self.peak_bytes = peak_memory.during(lambda: self.launch(call))

    def judge_setup(self, call: Any) -> int:
        def launch_and_collect() -> None:
            self.launch(call)
            self.collect(call)

        def with_role(role: int) -> list[Any]:
            return [self.buffers[name] for name in self.case.with_role(role, abi.KB_IN_PLACE)]

        inputs, outputs = with_role(abi.KB_INPUT), with_role(abi.KB_OUTPUT)
        return setup_work.judge(
            self.timed, inputs, outputs, launch_and_collect, lambda: self.reset(call)
        )

    def reset(self, _: Any) -> None:
        if self.graph is None:
            self.returned = None  # Freeing it is no part of the next launch.
        for target, source in self.case.copies:
            framework.overwrite(target, source)

    def launch(self, _: Any) -> None:
        self.returned = settled(self.timed())

    def begin_capture(self, _: Any) -> None:
        """PyTorch's own capture readies its allocator and its random generators."""
        self.returned = None
        self.graph = framework.torch().cuda.CUDAGraph()
        self.graph.capture_begin()

    def end_capture(self, _: Any) -> None:
        self.graph.capture_end()

    def answers(self) -> object:
        """What the last launch produced. This runs outside the timed span."""
        return self.returned

    def collect(self, _: Any) -> None:
        wanted = self.declared.outputs
        names = self.case.with_role(abi.KB_OUTPUT, abi.KB_IN_PLACE)
        names = [name for name in names if wanted is None or name in wanted]
        for name, answer in answers_by_name(self.answers(), names, "the impl").items():
            output = self.buffers[name]
            answer = shaped_like(answer, output, name, "the impl")
            if answer.data_ptr() != output.data_ptr():
                framework.overwrite(output, answer)
                converted = answer.dtype != output.dtype
                self.copied[name] = f"{name} (from {answer.dtype})" if converted else name
            elif (answer.stride(), answer.dtype) != (output.stride(), output.dtype):
                framework.overwrite(output, answer.clone())

    def flags(self) -> dict[str, str]:
        flags = {}
        if self.copied:
            names = ", ".join(self.copied.values())
            flags["unguarded_outputs"] = f"returned by the impl, so without guard zones: {names}"
        return flags

    def report(self, _: Any) -> int:
        declared, case = self.declared, self.case
        versions = provenance.versions(declared.function, declared.requires, case.device)
        report = {
            "software": versions | {"packages": packages.digest()},
            "packages": packages.unsent(),
            "peak_memory_bytes": self.peak_bytes if case.device == "cuda" else None,
            "config": provenance.plain(case.config) or None,
            "flags": [{"code": code, "message": text} for code, text in self.flags().items()],
        }
        self.report_text = ctypes.create_string_buffer(json.dumps(report).encode())
        return ctypes.addressof(self.report_text)

    def release(self, _: Any) -> None:
        self.forget()
        del self.case
        framework.forget_compiled()
        framework.release_memory()

    def to_abi(self) -> abi.Impl:
        declared = self.declared
        steps = ["prepare", "launch", "reset", "collect", "begin_capture", "end_capture"]
        if declared.setup:
            steps.append("refresh")
        return abi.Impl(
            size=ctypes.sizeof(abi.Impl),
            operator_name=encode(declared.operator),
            name=encode(declared.name),
            renamed_from=encode(declared.renamed_from) if declared.renamed_from else None,
            kinds=sum({abi.KINDS[kind] for kind in declared.kinds}),
            deterministic=declared.deterministic,
            needs=abi.NeedsStep(as_step(self.needs)),
            release=abi.ReleaseStep(self.release),
            report=abi.ReportStep(self.report),
            **{name: abi.Step(as_step(getattr(self, name))) for name in steps},
        )
