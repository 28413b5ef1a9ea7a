#include "runner/cubin.h"

#include <elf.h>
#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

/* A module's kernels share two constant banks: its __constant__ variables, and the addresses of its
 * other variables and of the functions that are called by pointer. */
enum { BANK_CONSTANTS = 3, BANK_ADDRESSES = 4, ADDRESS_BYTES = 8 };

/* From Volta on, an instruction has 16 bytes, and all that matters here is in the first 8. */
enum { INSTRUCTION_BYTES = 16, ZERO_REGISTER = 0xff };
enum { OP_MOV_IMMEDIATE = 0x802, OP_BAR = 0xb1d, OP_LDC = 0xb82, OP_LDCU = 0x7ac };
enum { OP_IMAD_IMMEDIATE = 0x424, OP_HFMA2_IMMEDIATE = 0x431, OP_HFMA2_MMA_IMMEDIATE = 0x435 };
enum { OP_ULDC_INDEXED = 0xabb, OP_CALL_REGISTER = 0x343, ASSERT_LINE_REGISTER = 8 };
enum { FORM_THIRD_IS_CONSTANT = 3, FORM_SECOND_IS_CONSTANT = 5 };

typedef struct {
    unsigned first, count;
} bit_field;

static const bit_field OPCODE = {0, 12}, FORM = {9, 3}, DESTINATION = {16, 8}, INDEX = {24, 8},
                       IMMEDIATE = {32, 32}, OFFSET = {38, 16}, LDCU_OFFSET = {37, 17},
                       BANK = {54, 5};

static uint64_t bits_of(uint64_t word, bit_field field)
{
    return word >> field.first & ((1ULL << field.count) - 1);
}

static byte_span part_of(byte_span whole, uint64_t offset, uint64_t size)
{
    if (offset > whole.size || size > whole.size - offset)
        return (byte_span){0};
    return (byte_span){(const char *)whole.data + offset, size};
}

/* Leaves `to` as it is where `from` has no such entry. */
static bool read_entry(byte_span from, size_t index, void *to, size_t size)
{
    const byte_span entry = part_of(from, (uint64_t)index * size, size);
    return entry.data && memcpy(to, entry.data, size);
}

typedef struct {
    byte_span file, headers, names;
    size_t section_count;
} elf_file;

static Elf64_Shdr header_of(const elf_file *elf, size_t section)
{
    Elf64_Shdr header = {0};
    read_entry(elf->headers, section, &header, sizeof header);
    return header;
}

static byte_span content_of(const elf_file *elf, size_t section)
{
    const Elf64_Shdr header = header_of(elf, section);
    return part_of(elf->file, header.sh_offset, header.sh_size);
}

static elf_file open_elf(byte_span file)
{
    Elf64_Ehdr header;
    if (!read_entry(file, 0, &header, sizeof header) || memcmp(&header, ELFMAG, SELFMAG) != 0 ||
        header.e_ident[EI_CLASS] != ELFCLASS64)
        return (elf_file){0};
    elf_file elf = {.file = file,
                    .headers = part_of(file, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr))};
    elf.names = content_of(&elf, header.e_shstrndx);
    elf.section_count = elf.headers.size / sizeof(Elf64_Shdr);
    return elf;
}

/* 0, the empty section, if there is none. */
static size_t find_section(const elf_file *elf, const char *prefix, const char *name)
{
    char *wanted = text_format("%s%s", prefix, name);
    const size_t size = strlen(wanted) + 1;
    size_t found = 0;
    for (size_t i = 1; !found && i < elf->section_count; i++) {
        const byte_span text = part_of(elf->names, header_of(elf, i).sh_name, size);
        found = text.data && memcmp(text.data, wanted, size) == 0 ? i : 0;
    }
    free(wanted);
    return found;
}

byte_span cubin_kernel_code(byte_span cubin, const char *name)
{
    const elf_file elf = open_elf(cubin);
    const size_t section = find_section(&elf, ".text.", name);
    return section ? content_of(&elf, section) : (byte_span){0};
}

/* An entry of the section .nv.info. Only one of the format SIZED goes on after `size`. */
typedef struct {
    uint8_t format, attribute;
    uint16_t size;
    uint32_t symbol;
    int32_t value;
} info_entry;

enum { INFO_SIZED = 4, INFO_MIN_STACK_SIZE = 0x12 };

int32_t cubin_kernel_stack_bytes(byte_span cubin, const char *name)
{
    const elf_file elf = open_elf(cubin);
    const size_t kernel = find_section(&elf, ".text.", name);
    const byte_span info = content_of(&elf, find_section(&elf, ".nv.info", "")),
                    symbols = content_of(&elf, find_section(&elf, ".symtab", ""));
    info_entry entry;
    Elf64_Sym symbol;
    for (size_t at = 0;
         kernel && read_entry(part_of(info, at, sizeof entry), 0, &entry, sizeof entry);
         at += offsetof(info_entry, symbol) + (entry.format == INFO_SIZED ? entry.size : 0))
        if (entry.attribute == INFO_MIN_STACK_SIZE && entry.value > 0 &&
            read_entry(symbols, entry.symbol, &symbol, sizeof symbol) && symbol.st_shndx == kernel)
            return entry.value;
    return 0;
}

/* Starts zeroed. A number's place is the order in which it was first added. */
typedef struct {
    uint64_t *items;
    size_t count, capacity;
} number_set;

static uint64_t place_in(number_set *set, uint64_t number)
{
    for (size_t i = 0; i < set->count; i++)
        if (set->items[i] == number)
            return i;
    set->items = alloc_grow(set->items, set->count, &set->capacity, sizeof number);
    set->items[set->count] = number;
    return set->count++;
}

typedef struct {
    elf_file elf;
    byte_span symbols, symbol_names;
    size_t constants, addresses; /* the sections of the two banks */
    number_set functions;        /* the sections to hash */
    number_set variables;        /* by bank and offset */
    number_set tables;           /* the symbols whose initial values to hash */
    uint64_t assert_slot;        /* of __assertfail in the bank of addresses */
    struct sha256_ctx digest;
} hasher;

static void hash_number(hasher *self, uint64_t number)
{
    sha256_update(&self->digest, sizeof number, (const uint8_t *)&number);
}

static bool name_starts_with(const hasher *self, const Elf64_Sym *symbol, const char *prefix)
{
    const byte_span name = part_of(self->symbol_names, symbol->st_name, strlen(prefix));
    return name.data && memcmp(name.data, prefix, name.size) == 0;
}

/* Adds the functions and variables whose addresses the loader writes into these bytes of `section`.
 * String literals are left out, since those of an assert are its file's path and function's name.
 */
static void add_targets(hasher *self, size_t section, uint64_t first, uint64_t size)
{
    for (size_t i = 1; section && i < self->elf.section_count; i++) {
        const Elf64_Shdr header = header_of(&self->elf, i);
        if (header.sh_info != section || (header.sh_type != SHT_REL && header.sh_type != SHT_RELA))
            continue;
        const size_t entry_size =
            header.sh_type == SHT_REL ? sizeof(Elf64_Rel) : sizeof(Elf64_Rela);
        Elf64_Rela entry;
        Elf64_Sym symbol;
        for (size_t j = 0; read_entry(content_of(&self->elf, i), j, &entry, entry_size); j++) {
            if (entry.r_offset - first >= size ||
                !read_entry(self->symbols, ELF64_R_SYM(entry.r_info), &symbol, sizeof symbol))
                continue;
            if (section == self->addresses && name_starts_with(self, &symbol, "__assertfail"))
                self->assert_slot = entry.r_offset;
            if (symbol.st_shndx == SHN_UNDEF)
                continue;
            if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC)
                place_in(&self->functions, symbol.st_shndx);
            else if (!name_starts_with(self, &symbol, "$str") &&
                     !name_starts_with(self, &symbol, "__unnamed_"))
                place_in(&self->tables, ELF64_R_SYM(entry.r_info));
        }
    }
}

/* Adds the __constant__ variable at `offset`, and gives its start; 0 if there is none. An index can
 * have any variable's start folded into it, so an indexed load adds them all. */
static uint64_t add_constant(hasher *self, uint64_t offset, bool indexed)
{
    uint64_t start = 0;
    Elf64_Sym symbol;
    for (size_t i = 0; read_entry(self->symbols, i, &symbol, sizeof symbol); i++) {
        if (symbol.st_shndx != self->constants)
            continue;
        const bool is_there = offset - symbol.st_value < symbol.st_size;
        if (is_there || indexed)
            place_in(&self->tables, i);
        start = is_there ? symbol.st_value : start;
    }
    return start;
}

/* Clears a constant-bank offset in `*word`, since other kernels of the module shift it. In its
 * place, this hashes which of the kernel's variables it refers to and the offset within that
 * variable. */
static void hash_reference(hasher *self, uint64_t *word, bit_field field, uint64_t bank,
                           bool indexed)
{
    const uint64_t offset = bits_of(*word, field);
    const uint64_t start = bank == BANK_CONSTANTS ? add_constant(self, offset, indexed)
                                                  : offset - offset % ADDRESS_BYTES;
    const size_t known = self->variables.count;
    *word ^= offset << field.first;
    hash_number(self, place_in(&self->variables, bank << 32 | start) << 32 | (offset - start));
    if (bank == BANK_ADDRESSES && self->variables.count > known)
        add_targets(self, self->addresses, start, ADDRESS_BYTES);
}

/* The last instruction before `at` that moves an immediate into the register, or NULL. */
static uint64_t *move_into(uint64_t *words, size_t at, uint64_t destination)
{
    while (at > 0) {
        at -= 2;
        const uint64_t opcode = bits_of(words[at], OPCODE);
        if ((opcode == OP_MOV_IMMEDIATE || opcode == OP_IMAD_IMMEDIATE ||
             opcode == OP_HFMA2_IMMEDIATE || opcode == OP_HFMA2_MMA_IMMEDIATE) &&
            bits_of(words[at], DESTINATION) == destination)
            return &words[at];
    }
    return NULL;
}

/* A call to printf or assert moves its slot's offset into a register, and then loads the slot. An
 * assert also passes its line number, which is taken out. */
static void hash_indexed_address(hasher *self, uint64_t *words, size_t count, size_t load)
{
    uint64_t *move = move_into(words, load, bits_of(words[load], INDEX));
    if (!move)
        return;
    const uint64_t slot = bits_of(*move, IMMEDIATE);
    hash_reference(self, move, IMMEDIATE, BANK_ADDRESSES, false);
    for (size_t i = load; slot == self->assert_slot && i < count; i += 2) {
        if (bits_of(words[i], OPCODE) != OP_CALL_REGISTER)
            continue;
        uint64_t *line = move_into(words, i, ASSERT_LINE_REGISTER);
        if (line)
            *line ^= bits_of(*line, IMMEDIATE) << IMMEDIATE.first;
        return;
    }
}

/* A zero-initialised variable adds nothing to the hash, so that a neighbouring kernel's variable
 * cannot change it. */
static void hash_table(hasher *self, size_t index)
{
    Elf64_Sym symbol;
    if (!read_entry(self->symbols, index, &symbol, sizeof symbol) ||
        header_of(&self->elf, symbol.st_shndx).sh_type == SHT_NOBITS)
        return;
    const byte_span values =
        part_of(content_of(&self->elf, symbol.st_shndx), symbol.st_value, symbol.st_size);
    size_t size = values.size;
    while (size > 0 && ((const char *)values.data)[size - 1] == 0)
        size--;
    if (size)
        sha256_update(&self->digest, size, values.data);
    add_targets(self, symbol.st_shndx, symbol.st_value, symbol.st_size);
}

static void hash_function(hasher *self, size_t section)
{
    const byte_span code = content_of(&self->elf, section);
    const size_t count = code.size / INSTRUCTION_BYTES * 2;
    uint64_t *words = alloc_zeroed(count + 1, sizeof *words);
    read_entry(code, 0, words, count * sizeof *words);
    for (size_t i = 0; i < count; i += 2) {
        const uint64_t opcode = bits_of(words[i], OPCODE), form = bits_of(words[i], FORM),
                       bank = bits_of(words[i], BANK);
        const bool is_load = opcode == OP_LDC || opcode == OP_LDCU;
        const bool reads_constant = is_load || form == FORM_THIRD_IS_CONSTANT ||
                                    (form == FORM_SECOND_IS_CONSTANT && opcode != OP_BAR);
        if (!reads_constant || (bank != BANK_CONSTANTS && bank != BANK_ADDRESSES))
            continue;
        const bool indexed = is_load && bits_of(words[i], INDEX) != ZERO_REGISTER;
        if (bank == BANK_ADDRESSES && indexed)
            hash_indexed_address(self, words, count, i);
        else
            hash_reference(self, &words[i], opcode == OP_LDCU ? LDCU_OFFSET : OFFSET, bank,
                           indexed || opcode == OP_ULDC_INDEXED);
    }
    sha256_update(&self->digest, count * sizeof *words, (const uint8_t *)words);
    free(words);
    add_targets(self, section, 0, code.size);
}

code_hash cubin_kernel_hash(byte_span cubin, const char *name)
{
    code_hash hash = {0};
    hasher self = {.elf = open_elf(cubin), .assert_slot = UINT64_MAX};
    const size_t kernel = find_section(&self.elf, ".text.", name);
    if (!kernel)
        return hash;
    self.symbols = content_of(&self.elf, find_section(&self.elf, ".symtab", ""));
    self.symbol_names = content_of(&self.elf, find_section(&self.elf, ".strtab", ""));
    self.constants = find_section(&self.elf, ".nv.constant3", "");
    self.addresses = find_section(&self.elf, ".nv.constant4", "");
    sha256_init(&self.digest);
    const byte_span literals =
        content_of(&self.elf, find_section(&self.elf, ".nv.constant2.", name));
    if (literals.size)
        sha256_update(&self.digest, literals.size, literals.data);
    place_in(&self.functions, kernel);
    /* Either list can add to the other. */
    for (size_t function = 0, table = 0;
         function < self.functions.count || table < self.tables.count;) {
        if (function < self.functions.count)
            hash_function(&self, self.functions.items[function++]);
        else
            hash_table(&self, self.tables.items[table++]);
    }
    free(self.tables.items);
    free(self.functions.items);
    free(self.variables.items);
    uint8_t digest[sizeof hash.text / 2];
    sha256_digest(&self.digest, sizeof digest, digest);
    base16_encode_update(hash.text, sizeof digest, digest);
    return hash;
}
