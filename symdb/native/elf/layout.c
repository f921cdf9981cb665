#include "symdb/native/elf/layout.h"

enum { SMALL_PAGE = 4 << 10, LARGE_PAGE = 64 << 10, MOST_PROGRAM_HEADERS = 256 };

struct layout {
    VEC(GElf_Shdr) sections; /* those that are loaded, by address */
    struct layout_loads loads;
    uint64_t page;
};

static int compare_sections(const void *a, const void *b) {
    return COMPARE(((const GElf_Shdr *)a)->sh_addr, ((const GElf_Shdr *)b)->sh_addr);
}

bool layout_read_loads(Elf *elf, struct layout_loads *out, struct status *st) {
    GElf_Phdr load;
    for (int i = 0; i < MOST_PROGRAM_HEADERS && gelf_getphdr(elf, i, &load); i++)
        if (load.p_type == PT_LOAD && !vec_push(out, load, st))
            return false;
    return true;
}

static bool read_headers(Elf *elf, struct layout *out, struct status *st) {
    GElf_Shdr section;
    for (Elf_Scn *at = elf_nextscn(elf, NULL); at; at = elf_nextscn(elf, at))
        if (gelf_getshdr(at, &section) && section.sh_flags & SHF_ALLOC && section.sh_size &&
            section.sh_size <= UINT64_MAX - section.sh_addr && !(section.sh_flags & SHF_TLS) &&
            !vec_push(&out->sections, section, st))
            return false;
    vec_sort(out->sections.at, out->sections.len, sizeof section, compare_sections);
    return layout_read_loads(elf, &out->loads, st);
}

static const GElf_Phdr *load_of(const struct layout *layout, uint64_t address) {
    for (size_t i = 0; i < layout->loads.len; i++)
        if (address - layout->loads.at[i].p_vaddr < layout->loads.at[i].p_memsz)
            return &layout->loads.at[i];
    return NULL;
}

/* A linker puts a section at the first offset that agrees with its address within a page. A program
 * header that still has all its bytes knows better. */
static uint64_t offset_of(const struct layout *layout, const GElf_Shdr *section, uint64_t taken) {
    const GElf_Phdr *load = load_of(layout, section->sh_addr);
    if (load && load->p_filesz == load->p_memsz)
        return section->sh_addr - load->p_vaddr + load->p_offset;
    uint64_t page = load && load->p_align >= SMALL_PAGE ? load->p_align : layout->page;
    if (section->sh_addralign > page)
        page = section->sh_addralign;
    return taken + (section->sh_addr - taken) % page;
}

bool layout_find(Elf *elf, const GElf_Ehdr *header, struct table_segments *out, struct status *st) {
    bool has_large_pages = header->e_machine == EM_AARCH64 || header->e_machine == EM_PPC64 ||
                           header->e_machine == EM_ARM;
    struct layout layout = {.page = has_large_pages ? LARGE_PAGE : SMALL_PAGE};
    bool ok = read_headers(elf, &layout, st);
    uint64_t taken = header->e_ehsize;
    for (size_t i = 0; ok && i < layout.sections.len; i++) {
        const GElf_Shdr *section = &layout.sections.at[i];
        struct table_segment code = {offset_of(&layout, section, taken), section->sh_addr,
                                     section->sh_size};
        taken = code.offset + code.size;
        ok = !(section->sh_flags & SHF_EXECINSTR) || vec_push(out, code, st);
    }
    vec_release(&layout.sections);
    vec_release(&layout.loads);
    return ok;
}
