#include "symdb/native/elf/file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pkg/codec/compression.h"
#include "pkg/codec/gzip.h"
#include "symdb/native/elf/layout.h"

enum { SECTION_IS_ZSTD = 2 }; /* ELFCOMPRESS_ZSTD, which Debian 12's libelf lacks */

static bool malformed(const char *part, struct status *st) {
    return status_fail(st, STATUS_INVALID_ARGUMENT, "cannot read its %s: %s", part, elf_errmsg(-1));
}

static bool cut_short(struct status *st) {
    return status_fail(st, STATUS_INVALID_ARGUMENT, "the ELF file is cut short");
}

static bool read_sections(struct elf_file *file, size_t size, struct status *st) {
    size_t count, names;
    if (file->header.e_shoff > size ||
        (uint64_t)file->header.e_shnum * file->header.e_shentsize > size - file->header.e_shoff)
        return cut_short(st);
    if (elf_getshdrnum(file->elf, &count) || elf_getshdrstrndx(file->elf, &names))
        return malformed("sections", st);
    if (!vec_resize(&file->sections, count, st))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct elf_section *section = &file->sections.at[i];
        const GElf_Shdr *header = &section->header;
        section->handle = elf_getscn(file->elf, i);
        if (!gelf_getshdr(section->handle, &section->header))
            return malformed("sections", st);
        if (i && header->sh_type != SHT_NOBITS &&
            (header->sh_offset > size || header->sh_size > size - header->sh_offset))
            return cut_short(st);
        const char *name = elf_strptr(file->elf, names, header->sh_name);
        section->name = name ? name : "";
    }
    return true;
}

static bool describe(struct elf_file *file, size_t size, struct status *st) {
    if (!file->elf || elf_kind(file->elf) != ELF_K_ELF || !gelf_getehdr(file->elf, &file->header))
        return status_fail(st, STATUS_INVALID_ARGUMENT, "it is no ELF file");
    if (!read_sections(file, size, st))
        return false;
    const void *id;
    ssize_t len = dwelf_elf_gnu_build_id(file->elf, &id);
    if (len > 0)
        file->id = build_id_of_bytes(str_bytes(id, (size_t)len));
    return !elf_file_is_linked(file) || layout_find(file->elf, &file->header, &file->code, st);
}

static void tell_version(void) {
    (void)elf_version(EV_CURRENT);
}

static void begin(struct elf_file *file) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, tell_version);
    *file = (struct elf_file){0};
}

static bool cannot_read(struct status *st) {
    return status_fail(st, STATUS_INVALID_ARGUMENT, "cannot read it: %s", strerror(errno));
}

static bool expand(struct elf_file *file, int fd, size_t size, enum compression compression,
                   struct status *st) {
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return cannot_read(st);
    bool ok =
        compression_expand(compression, str_bytes(bytes, size), SIZE_MAX / 4, &file->expanded, st);
    (void)munmap(bytes, size);
    if (ok && file->expanded.len)
        file->elf = elf_memory(file->expanded.ptr, file->expanded.len);
    return ok && describe(file, file->expanded.len, st);
}

bool elf_file_open(struct elf_file *file, int fd, Elf_Cmd how, struct status *st) {
    begin(file);
    struct stat about;
    char magic[4] = {0};
    if (fstat(fd, &about) || pread(fd, magic, sizeof magic, 0) < 0)
        return cannot_read(st);
    size_t size = (size_t)about.st_size;
    if (gzip_detect(str_bytes(magic, sizeof magic)))
        return expand(file, fd, size, COMPRESSION_GZIP, st);
    if (compression_is_zstd(str_bytes(magic, sizeof magic)))
        return expand(file, fd, size, COMPRESSION_ZSTD, st);
    file->elf = elf_begin(fd, how, NULL);
    return describe(file, size, st);
}

bool elf_file_over(struct elf_file *file, char *bytes, size_t size, struct status *st) {
    begin(file);
    file->elf = elf_memory(bytes, size);
    return describe(file, size, st);
}

void elf_file_close(struct elf_file *file) {
    (void)elf_end(file->elf);
    for (size_t i = 0; i < file->buffers.len; i++)
        mem_free(file->buffers.at[i]);
    vec_release(&file->buffers);
    vec_release(&file->sections);
    vec_release(&file->code);
    buf_release(&file->expanded);
}

bool elf_file_is_linked(const struct elf_file *file) {
    return file->header.e_type == ET_EXEC || file->header.e_type == ET_DYN;
}

bool elf_file_has_code(const struct elf_file *file) {
    for (size_t i = 0; i < file->sections.len; i++) {
        const GElf_Shdr *header = &file->sections.at[i].header;
        if (header->sh_flags & SHF_EXECINSTR && header->sh_type == SHT_NOBITS)
            return false;
    }
    return true;
}

static bool has_content(const struct elf_section *section) {
    return section->header.sh_type != SHT_NOBITS && section->header.sh_size;
}

const struct elf_section *elf_file_section(const struct elf_file *file, const char *name) {
    for (size_t i = 0; i < file->sections.len; i++)
        if (has_content(&file->sections.at[i]) && strcmp(file->sections.at[i].name, name) == 0)
            return &file->sections.at[i];
    return NULL;
}

const struct elf_section *elf_file_go_table(const struct elf_file *file) {
    const struct elf_section *section = elf_file_section(file, ".gopclntab");
    return section ? section : elf_file_section(file, ".data.rel.ro.gopclntab");
}

uint64_t elf_file_origins(const struct elf_file *file) {
    bool has_dwarf =
        elf_file_section(file, ".debug_info") || elf_file_section(file, ".zdebug_info");
    return (has_dwarf ? TABLE_FROM_DWARF : 0U) | (elf_file_go_table(file) ? TABLE_FROM_GO : 0U) |
           (elf_file_section(file, ".symtab") ? TABLE_FROM_SYMBOLS : 0U);
}

static struct str content_of(const struct elf_section *section) {
    const Elf_Data *data = elf_rawdata(section->handle, NULL);
    return data && data->d_buf ? str_bytes(data->d_buf, data->d_size) : STR("");
}

struct str elf_file_bytes_at(const struct elf_file *file, uint64_t address) {
    for (size_t i = 0; i < file->sections.len; i++) {
        const struct elf_section *section = &file->sections.at[i];
        uint64_t offset = address - section->header.sh_addr;
        if (section->header.sh_flags & SHF_ALLOC && has_content(section) &&
            offset < section->header.sh_size)
            return str_slice(content_of(section), offset, SIZE_MAX);
    }
    return STR("");
}

const struct table_segment *elf_file_code_at(const struct elf_file *file, uint64_t address) {
    size_t low = 0, high = file->code.len;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct table_segment *code = &file->code.at[middle];
        if (address < code->address)
            high = middle;
        else if (address - code->address >= code->size)
            low = middle + 1;
        else
            return code;
    }
    return NULL;
}

static bool expand_zstd(struct elf_file *file, struct elf_section *section, uint64_t size,
                        struct status *st) {
    Elf_Data *data = elf_getdata(section->handle, NULL);
    size_t head = gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT);
    if (!data)
        return malformed("compressed sections", st);
    struct str packed = str_slice(str_bytes(data->d_buf, data->d_size), head, SIZE_MAX);
    struct buf plain = {0};
    if (!compression_expand(COMPRESSION_ZSTD, packed, size < SIZE_MAX / 4 ? size : 0, &plain, st) ||
        !vec_push(&file->buffers, plain.ptr, st)) {
        buf_release(&plain);
        return status_wrap(st, "a compressed section");
    }
    data->d_buf = plain.ptr;
    data->d_type = ELF_T_BYTE;
    section->header.sh_size = data->d_size = plain.len;
    section->header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    return gelf_update_shdr(section->handle, &section->header) || malformed("sections", st);
}

/* libdw would pass over a section that it cannot expand, and names would be missing. */
static bool expand_section(struct elf_file *file, struct elf_section *section, struct status *st) {
    GElf_Chdr header;
    if (str_has_prefix(str_from(section->name), STR(".z")))
        return elf_compress_gnu(section->handle, 0, 0) >= 0 || malformed("compressed sections", st);
    if (!(section->header.sh_flags & SHF_COMPRESSED))
        return true;
    if (!gelf_getchdr(section->handle, &header))
        return malformed("compressed sections", st);
    if (header.ch_type == SECTION_IS_ZSTD)
        return expand_zstd(file, section, header.ch_size, st);
    return elf_compress(section->handle, 0, 0) >= 0 || malformed("compressed sections", st);
}

static bool is_needed(struct str kind) {
    static const char *const kinds[] = {"info", "abbrev",      "line",   "line_str", "str",
                                        "addr", "str_offsets", "ranges", "rnglists", "types"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (str_is(kind, kinds[i]))
            return true;
    return false;
}

bool elf_file_prepare_dwarf(struct elf_file *file, struct status *st) {
    for (size_t i = 0; i < file->sections.len; i++) {
        struct elf_section *section = &file->sections.at[i];
        struct str family, kind;
        (void)str_cut(str_from(section->name), '_', &family, &kind);
        if (!has_content(section) || !(str_is(family, ".debug") || str_is(family, ".zdebug")))
            continue;
        if (is_needed(kind)) {
            if (!expand_section(file, section, st))
                return false;
            continue;
        }
        section->header.sh_type = SHT_NOBITS;
        if (!gelf_update_shdr(section->handle, &section->header))
            return malformed("sections", st);
    }
    return true;
}
