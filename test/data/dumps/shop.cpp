// Allocates and computes known amounts. With an argument, it prints what tcmalloc has sampled.
#include <cstdio>
#include <cstdlib>
#include <string>

#ifdef TCMALLOC
#include <gperftools/malloc_extension.h>
#endif

static void *volatile kept;

void keep_carts() {
    for (int i = 0; i < 3000; i++)
        kept = malloc(1000);
}

void keep_images() {
    for (int i = 0; i < 5; i++)
        kept = malloc(700000);
}

void free_orders() {
    for (int i = 0; i < 100000; i++) {
        kept = malloc(300);
        free(kept);
    }
}

void add_up() {
    for (volatile long i = 0; i < 400000000; i++)
        continue;
}

int main(int argc, char **argv) {
    free_orders(); // first, as tcmalloc samples nothing of the first 16 MiB
    keep_carts();
    keep_images();
    add_up();
#ifdef TCMALLOC
    std::string text;
    if (argc > 1 && std::string(argv[1]) == "growth")
        MallocExtension::instance()->GetHeapGrowthStacks(&text);
    else if (argc > 1)
        MallocExtension::instance()->GetHeapSample(&text);
    fputs(text.c_str(), stdout);
#endif
}
