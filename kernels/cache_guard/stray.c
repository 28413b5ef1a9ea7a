#include "cache_guard/stray.h"

#include <elf.h>
#include <ftw.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "cache_guard/files.h"

enum { MAX_SOURCES = 64, OPEN_FOLDERS = 8 };

/* nftw() passes no context. Each name is that of a source file, without its suffix. */
static _Thread_local struct wanted {
    struct {
        const char *text;
        size_t length;
    } names[MAX_SOURCES];
    int count, found;
    bool has_cuda;
    const char *copy; /* the name of a file that counts like a source, or NULL */
} * wanted;

bool stray_is_installed(const char *path)
{
    if (path_below(path, "/usr") || path_below(path, "/nix"))
        return true;
    const char *in_home = path_below_variable(path, "KBENCH_USUAL_HOME");
    const char *rest = in_home ? in_home : path_below(path, "/var/lib");
    static const char *const folders[] = {"/bin/", "/sbin/", "/lib/", "/lib64/", "/libexec/", NULL};
    for (const char *const *folder = folders; *folder; folder++) {
        if (strstr(rest ? rest : path, *folder))
            return true;
    }
    return false;
}

bool stray_is_python_tool(const char *path)
{
    char python[PATH_MAX + 8];
    snprintf(python, sizeof python, "%.*s/python3", (int)(strrchr(path, '/') - path), path);
    return access(python, X_OK) == 0;
}

/* Tools are unpacked into cache folders too, so the place of a program shows nothing. */
bool stray_is_in_cache_folder(const char *path, const struct statx *file)
{
    if (file->stx_mode & S_IXUSR && !strchr(strrchr(path, '/'), '.'))
        return false;
    const char *in_home = path_below_variable(path, "KBENCH_USUAL_HOME");
    const bool is_cache = path_below_variable(path, "KBENCH_USUAL_CACHE") ||
                          (in_home ? in_home[1] == '.'
                                   : path_below(path, "/tmp") || path_below(path, "/var/tmp") ||
                                         path_below(path, "/dev/shm"));
    return is_cache && !path_below_variable(path, "PATH") &&
           !path_below_variable(path, "LD_LIBRARY_PATH") &&
           !path_below_variable(path, "PYTHONPATH");
}

/* nvcc compiles k.cu by way of tmpxft_0000abcd_00000000-6_k.cudafe1.cpp. Beside such files no
 * others count, since the CUDA runtime that is linked in brings two dozen. */
static void want(const char *file)
{
    const char *slash = strrchr(file, '/'), *name = slash ? slash + 1 : file;
    const char *mark = strchr(strchrnul(name, '-'), '_');
    const bool is_cuda = mark && strncmp(name, "tmpxft_", strlen("tmpxft_")) == 0;
    if (is_cuda && !wanted->has_cuda)
        *wanted = (struct wanted){.has_cuda = true};
    if (is_cuda != wanted->has_cuda || wanted->count == MAX_SOURCES)
        return;
    name = is_cuda ? mark + 1 : name;
    wanted->names[wanted->count].text = name;
    wanted->names[wanted->count++].length = strcspn(name, ".");
}

static const void *span_in(file_bytes file, uint64_t offset, uint64_t size)
{
    return offset <= file.size && size <= file.size - offset ? file.data + offset : NULL;
}

/* Unless it was stripped, an ELF file has a symbol for each source file. */
static void want_file_symbols(file_bytes file)
{
    const Elf64_Ehdr *elf = span_in(file, 0, sizeof *elf);
    const Elf64_Shdr *sections = elf && memcmp(elf->e_ident, ELFMAG "\2", SELFMAG + 1) == 0
                                     ? span_in(file, elf->e_shoff, elf->e_shnum * sizeof *sections)
                                     : NULL;
    for (size_t i = 0; sections && i < elf->e_shnum; i++) {
        if (sections[i].sh_type != SHT_SYMTAB || sections[i].sh_link >= elf->e_shnum)
            continue;
        const Elf64_Shdr *strings = &sections[sections[i].sh_link];
        const Elf64_Sym *symbols = span_in(file, sections[i].sh_offset, sections[i].sh_size);
        const char *names = span_in(file, strings->sh_offset, strings->sh_size);
        if (!symbols || !names || strings->sh_size == 0 || names[strings->sh_size - 1])
            continue;
        for (size_t j = 0; j < sections[i].sh_size / sizeof *symbols; j++) {
            const char *name =
                symbols[j].st_name < strings->sh_size ? names + symbols[j].st_name : "";
            if (ELF64_ST_TYPE(symbols[j].st_info) == STT_FILE && path_is_c_source(name) &&
                strncmp(name, "crt", strlen("crt")) != 0)
                want(name);
        }
    }
}

static int cross_off(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    const char *name = path + place->base;
    wanted->found += type == FTW_F && wanted->copy && strcmp(name, wanted->copy) == 0;
    for (int i = 0; path_is_c_source(name) && i < wanted->count; i++) {
        const size_t length = wanted->names[i].length;
        if (length > 0 && strncmp(name, wanted->names[i].text, length) == 0 &&
            name[length] == '.') {
            wanted->names[i].length = 0;
            wanted->found++;
        }
    }
    return 0;
}

/* Most of them must be there, since any library may have a utils.c. */
bool stray_has_sources_in(int fd, const char *path, const char *checkout, bool or_is_copy)
{
    struct wanted sources = {0};
    wanted = &sources;
    const file_bytes file = file_map(fd);
    want_file_symbols(file);
    if (sources.count == 0) {
        want(path); /* as k.cubin is named for k.cu */
        sources.copy = or_is_copy ? strrchr(path, '/') + 1 : NULL;
    }
    nftw(checkout, cross_off, OPEN_FOLDERS, FTW_PHYS);
    file_unmap(file);
    wanted = NULL;
    return 2 * sources.found > sources.count;
}
