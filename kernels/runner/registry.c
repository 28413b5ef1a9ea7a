#include "runner/registry.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "runner/params.h"

#define MAX_NAME_LENGTH 64

static struct {
    kb_operator op;
    int plugin;
} * operators;
static size_t operator_count, operator_capacity;
static registered_impl *impls;
static size_t impl_count, impl_capacity;
static int credited = NO_PLUGIN;

void registry_credit(int plugin)
{
    credited = plugin;
}

int registry_plugin_of(const kb_operator *op)
{
    for (size_t i = 0; i < operator_count; i++)
        if (&operators[i].op == op)
            return operators[i].plugin;
    return NO_PLUGIN;
}

const kb_operator *registry_operator_at(size_t index)
{
    return index < operator_count ? &operators[index].op : NULL;
}

const registered_impl *registry_impl_at(size_t index)
{
    return index < impl_count ? &impls[index] : NULL;
}

const kb_operator *registry_find_operator(const char *name)
{
    for (size_t i = 0; i < operator_count; i++)
        if (text_equal(operators[i].op.name, name))
            return &operators[i].op;
    return NULL;
}

const registered_impl *registry_find_impl(const char *operator_name, const char *name)
{
    for (size_t i = 0; i < impl_count; i++)
        if (text_equal(impls[i].impl.operator_name, operator_name) &&
            text_equal(impls[i].impl.name, name))
            return &impls[i];
    return NULL;
}

static bool check_name(const char *what, const char *name, kb_error *err)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";
    const size_t length = name ? strlen(name) : 0;
    if (length > 0 && length <= MAX_NAME_LENGTH && strspn(name, allowed) == length)
        return true;
    return error_set(err, ERROR_INVALID,
                     "%s name \"%s\" must be 1 to %d letters, digits, '_', '.' or '-'", what,
                     name ? name : "", MAX_NAME_LENGTH);
}

/* Copies a struct that starts with its size, leaving zero in what an older header did not have. */
static bool copy_sized(const char *type, void *to, size_t size, const void *from, kb_error *err)
{
    const uint32_t declared = *(const uint32_t *)from;
    if (declared < sizeof declared || declared > size)
        return error_set(err, ERROR_INVALID,
                         "a %s has size %u and this runner's has %zu: set .size = sizeof(%s), and "
                         "build against this release's kbench.h or an older one",
                         type, declared, size, type);
    memset(to, 0, size);
    memcpy(to, from, declared);
    return true;
}

static bool check_tensor_names(const char *const *names, kb_error *err)
{
    for (size_t i = 0; names[i]; i++) {
        if (i == KB_MAX_TENSORS)
            return error_set(err, ERROR_INVALID, "it has more than %d tensors", KB_MAX_TENSORS);
        if (!check_name("the tensor", names[i], err))
            return false;
        for (size_t earlier = 0; earlier < i; earlier++)
            if (text_equal(names[earlier], names[i]))
                return error_set(err, ERROR_INVALID, "two tensors are named \"%s\"", names[i]);
    }
    return true;
}

static bool check_params(const kb_param *params, kb_error *err)
{
    for (size_t i = 0; params[i].name; i++) {
        if (i == KB_MAX_PARAMS)
            return error_set(err, ERROR_INVALID, "it has more than %d params", KB_MAX_PARAMS);
        if (!check_name("the param", params[i].name, err) ||
            !params_check_declaration(&params[i], err))
            return false;
        for (size_t earlier = 0; earlier < i; earlier++)
            if (text_equal(params[earlier].name, params[i].name))
                return error_set(err, ERROR_INVALID, "two params are named \"%s\"", params[i].name);
    }
    return true;
}

static bool add_operator(const kb_operator *declared, kb_error *err)
{
    static const kb_param no_params[1];
    static const char *const no_tensors[1];
    kb_operator op;
    if (!copy_sized("kb_operator", &op, sizeof op, declared, err) ||
        !check_name("the operator", op.name, err))
        return false;
    if (registry_find_operator(op.name))
        return error_set(err, ERROR_INVALID,
                         "the operator \"%s\" exists already; to add an impl to it, declare only "
                         "the impl",
                         op.name);
    op.params = op.params ? op.params : no_params;
    op.tensors = op.tensors ? op.tensors : no_tensors;
    if (!op.plan)
        return error_set(err, ERROR_INVALID, "the operator \"%s\" has no plan", op.name);
    if (op.reference && !op.reference_kinds)
        op.reference_kinds = KB_HOST;
    if (!check_params(op.params, err) || !check_tensor_names(op.tensors, err))
        return error_prefix(err, "operator \"%s\"", op.name);
    operators = alloc_grow(operators, operator_count, &operator_capacity, sizeof *operators);
    operators[operator_count].op = op;
    operators[operator_count++].plugin = credited;
    return true;
}

static bool add_impl(const kb_impl *declared, const char *compiler, bool hosted, kb_error *err)
{
    kb_impl impl;
    if (!copy_sized("kb_impl", &impl, sizeof impl, declared, err) ||
        !check_name("the impl", impl.name, err))
        return false;
    if (!registry_find_operator(impl.operator_name))
        return error_set(err, ERROR_INVALID, "the impl \"%s\" is for an unknown operator \"%s\"",
                         impl.name, impl.operator_name ? impl.operator_name : "");
    if (registry_find_impl(impl.operator_name, impl.name))
        return error_set(err, ERROR_INVALID, "the operator \"%s\" has an impl \"%s\" already",
                         impl.operator_name, impl.name);
    if (!(impl.kinds & (KB_HOST | KB_CUDA)))
        return error_set(err, ERROR_INVALID,
                         "the impl \"%s\" needs .kinds: KB_HOST, KB_CUDA or both", impl.name);
    if (!impl.begin_capture != !impl.end_capture)
        return error_set(err, ERROR_INVALID,
                         "the impl \"%s\" needs both begin_capture and end_capture, or neither",
                         impl.name);
    impls = alloc_grow(impls, impl_count, &impl_capacity, sizeof *impls);
    impls[impl_count++] = (registered_impl){impl, compiler, credited, hosted};
    return true;
}

bool registry_add(const kb_plugin *declared, bool hosted, kb_error *err)
{
    if (declared->abi_version != KB_ABI_VERSION)
        return error_set(err, ERROR_INVALID,
                         "it was built against version %u of kbench.h, and this runner takes "
                         "version %d: rebuild it",
                         declared->abi_version, KB_ABI_VERSION);
    kb_plugin plugin;
    if (!copy_sized("kb_plugin", &plugin, sizeof plugin, declared, err))
        return false;
    for (size_t i = 0; plugin.operators && plugin.operators[i]; i++)
        if (!add_operator(plugin.operators[i], err))
            return false;
    for (size_t i = 0; plugin.impls && plugin.impls[i]; i++)
        if (!add_impl(plugin.impls[i], plugin.compiler, hosted, err))
            return false;
    return true;
}

static const char *advice_on(const char *cause)
{
    if (strstr(cause, "undefined symbol"))
        return "; link the file or library that defines it, and declare it KB_EXTERN where C and "
               "CUDA files share it";
    if (strstr(cause, "ELF") || strstr(cause, "too short") || strstr(cause, "executable") ||
        strstr(cause, "ET_DYN"))
        return "; a plug-in is a .py file, or a library linked with -shared";
    return "";
}

bool registry_load(const char *path, kb_error *err)
{
    /* Without a slash, dlopen would search the system's folders for the name. */
    char *explicit_path = text_format("%s%s", strchr(path, '/') ? "" : "./", path);
    void *library = dlopen(explicit_path, RTLD_NOW | RTLD_LOCAL);
    free(explicit_path);
    if (!library) {
        const char *cause = dlerror();
        return error_set(err, ERROR_INVALID, "cannot load the plug-in %s: %s%s", path, cause,
                         advice_on(cause));
    }
    const kb_plugin *plugin = dlsym(library, "kbench_plugin");
    if (!plugin)
        return error_set(err, ERROR_INVALID,
                         "%s has no symbol kbench_plugin: one of its files must say "
                         "KB_PLUGIN(operators, impls)",
                         path);
    return registry_add(plugin, false, err) || error_prefix(err, "%s", path);
}

static int is_library(const struct dirent *entry)
{
    return text_ends_with(entry->d_name, ".so");
}

bool registry_load_built_in(kb_error *err)
{
    Dl_info self;
    const char *slash = dladdr(&operator_count, &self) ? strrchr(self.dli_fname, '/') : NULL;
    if (!slash)
        return error_set(err, ERROR_INTERNAL, "the runner cannot find its own folder");
    char *folder = text_format("%.*s/operators", (int)(slash - self.dli_fname), self.dli_fname);
    struct dirent **entries = NULL;
    const int count = scandir(folder, &entries, is_library, alphasort);
    bool ok =
        count >= 0 || error_set(err, ERROR_INTERNAL, "cannot read %s: %s", folder, strerror(errno));
    for (int i = 0; i < count; i++) {
        char *path = text_format("%s/%s", folder, entries[i]->d_name);
        ok = ok && registry_load(path, err);
        free(path);
        free(entries[i]);
    }
    free(entries);
    free(folder);
    return ok;
}
