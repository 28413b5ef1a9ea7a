"""An operator's reference in working precision, as the impl by which `kbenchd fuzz` tells whether
an input is fair."""

import copy

from . import abi, framework
from .case import Case
from .declare import ImplDeclaration, OperatorDeclaration

NAME = "kbench.plain"


def declare_impl(operator: OperatorDeclaration) -> ImplDeclaration:
    def plain(case: Case) -> object:
        # Kernels load narrow floats and compute in fp32.
        torch, widened = framework.torch(), copy.copy(case)
        widened.tensors = {
            name: tensor.to(torch.float32)
            if tensor.is_floating_point() and tensor.element_size() < 4
            else tensor.clone()
            for name, tensor in case.tensors.items()
            if case.roles[name] != abi.KB_OUTPUT
        }
        return widened.evaluate(operator.reference)

    return ImplDeclaration(operator.name, NAME, plain)
