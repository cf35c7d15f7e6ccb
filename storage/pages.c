#include "storage/pages.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/common.h"

/* LMDB's data format 1, which is in the machine's own byte order and word size. */
enum { FORMAT = 1, PAGE_BYTES_MIN = 512, PAGE_BYTES_MAX = 1 << 16, DEPTH_MAX = 32, ROOT_PAGES = 2 };
enum { PAGE_BRANCH = 1, PAGE_LEAF = 2, PAGE_OVERFLOW = 4 };
enum { NODE_OVERFLOWS = 1, NODE_IS_TREE = 2, TREE_HAS_NUMBER_KEYS = 8 };

struct page_head {
    size_t number;
    uint16_t unused, kind;
    union {
        struct {
            uint16_t offsets_end, nodes_start; /* The nodes' offsets follow the head. */
        };
        uint32_t run; /* Of an overflow page: how many pages the value has. */
    };
};

/* Followed by its key, and in a leaf by its value or the number of its overflow page. */
struct node_head {
    uint32_t size; /* Of a leaf's value. In a branch this and `flags` are the child's number. */
    uint16_t flags, key_size;
};

struct tree {
    uint32_t page_bytes; /* Only in that of the free pages. */
    uint16_t flags, depth;
    size_t branches, leaves, overflows, entries, root;
};

/* Pages 0 and 1 are written in turn. The one with the later transaction is in force. */
struct root_page {
    struct page_head head;
    uint32_t magic, format;
    size_t address, map_bytes;
    struct tree free_pages, tables;
    size_t last_page, transaction;
};

enum contents { FREE_PAGES, TABLES, VALUES };

struct pages {
    int file;
    size_t bytes;
    bool is_read[ROOT_PAGES];
    struct root_page roots[ROOT_PAGES];
};

struct walk {
    int file;
    size_t page_bytes, pages, transaction;
    uint8_t *is_claimed; /* A bit for each page. */
    size_t claimed;
    struct bytes skipped;
    const _Atomic bool *is_abandoned;
};

/* A part of a tree, whose keys are from `low` up to but not including `high`. */
struct span {
    enum contents contents;
    size_t depth;
    struct bytes low, high; /* Empty for no limit. */
};

static bool check_tree(struct walk *walk, const struct tree *tree, enum contents contents);

static bool read_at(int file, void *out, size_t size, size_t offset)
{
    return pread(file, out, size, (off_t)offset) == (ssize_t)size;
}

static size_t word_at(const uint8_t *bytes)
{
    size_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* Each page has at most one use, and being free is one. */
static bool claim(struct walk *walk, size_t page)
{
    if (page < ROOT_PAGES || page >= walk->pages || walk->is_claimed[page / 8] >> page % 8 & 1)
        return false;
    walk->is_claimed[page / 8] |= 1U << page % 8;
    walk->claimed++;
    return true;
}

/* A count, and then that many pages in falling order. */
static bool check_free_pages(struct walk *walk, struct bytes list)
{
    if (list.size < sizeof(size_t) || word_at(list.data) >= list.size / sizeof(size_t))
        return false;
    size_t above = SIZE_MAX;
    for (size_t i = 1; i <= word_at(list.data); i++) {
        size_t page = word_at(list.data + i * sizeof page);
        if (page >= above || !claim(walk, page))
            return false;
        above = page;
    }
    return true;
}

static bool check_overflow(struct walk *walk, size_t first, size_t size, enum contents contents)
{
    struct page_head head;
    if (!claim(walk, first) || !read_at(walk->file, &head, sizeof head, first * walk->page_bytes) ||
        head.number != first || head.kind != PAGE_OVERFLOW ||
        sizeof head + size > head.run * walk->page_bytes)
        return false;
    for (size_t i = 1; i < head.run; i++)
        if (!claim(walk, first + i))
            return false;
    if (contents != FREE_PAGES)
        return true;
    uint8_t *list = must_alloc(size + 1);
    bool ok = read_at(walk->file, list, size, first * walk->page_bytes + sizeof head) &&
              check_free_pages(walk, (struct bytes){list, size});
    free(list);
    return ok;
}

static bool check_value(struct walk *walk, struct node_head node, const uint8_t *value,
                        enum contents contents)
{
    if (contents == TABLES) {
        struct tree table;
        if (node.flags != NODE_IS_TREE || node.size != sizeof table)
            return false;
        memcpy(&table, value, sizeof table);
        bool is_skipped =
            walk->skipped.size && node.key_size >= walk->skipped.size &&
            memcmp(value - node.key_size, walk->skipped.data, walk->skipped.size) == 0;
        return !table.flags && (is_skipped || check_tree(walk, &table, VALUES));
    }
    if (node.flags == NODE_OVERFLOWS)
        return check_overflow(walk, word_at(value), node.size, contents);
    return !node.flags &&
           (contents == VALUES || check_free_pages(walk, (struct bytes){value, node.size}));
}

static int compare_keys(enum contents contents, struct bytes a, struct bytes b)
{
    return contents == FREE_PAGES ? COMPARE(word_at(a.data), word_at(b.data)) : bytes_compare(a, b);
}

/* Free pages are filed under the transaction that freed them. */
static bool is_within(const struct walk *walk, struct bytes key, struct span span)
{
    if (!key.size || (span.contents == FREE_PAGES &&
                      (key.size != sizeof(size_t) || word_at(key.data) > walk->transaction)))
        return false;
    return (!span.low.size || compare_keys(span.contents, key, span.low) >= 0) &&
           (!span.high.size || compare_keys(span.contents, key, span.high) < 0);
}

static bool check_page(struct walk *walk, size_t number, struct span span, size_t *entries);

/* From the last node to the first, so that each key is the limit of those before it. */
static bool check_nodes(struct walk *walk, const uint8_t *page, struct span span, size_t *entries)
{
    const struct page_head *head = (const struct page_head *)page;
    const uint16_t *offsets = (const uint16_t *)(head + 1);
    size_t used = head->nodes_start;
    for (size_t i = (head->offsets_end - sizeof *head) / sizeof *offsets; i-- > 0;) {
        struct node_head node;
        if (offsets[i] < head->nodes_start || offsets[i] + sizeof node > walk->page_bytes)
            return false;
        memcpy(&node, page + offsets[i], sizeof node);
        struct bytes key = {page + offsets[i] + sizeof node, node.key_size};
        size_t size = sizeof node + key.size;
        if (head->kind == PAGE_LEAF)
            size += node.flags == NODE_OVERFLOWS ? sizeof(size_t) : node.size;
        used += size + size % 2;
        /* A branch's first key means nothing. */
        bool has_key = head->kind == PAGE_LEAF || i;
        if (size > walk->page_bytes - offsets[i] || (has_key && !is_within(walk, key, span)))
            return false;
        struct span below = {span.contents, span.depth - 1, has_key ? key : span.low, span.high};
        size_t child = (size_t)(node.size | (uint64_t)node.flags << 32);
        if (head->kind == PAGE_LEAF ? !check_value(walk, node, key.data + key.size, span.contents)
                                    : !check_page(walk, child, below, entries))
            return false;
        *entries += head->kind == PAGE_LEAF;
        span.high = key;
    }
    return used == walk->page_bytes;
}

static bool is_abandoned(const struct walk *walk)
{
    return walk->is_abandoned && *walk->is_abandoned;
}

static bool check_page(struct walk *walk, size_t number, struct span span, size_t *entries)
{
    struct page_head *head = must_alloc(walk->page_bytes);
    bool ok = !is_abandoned(walk) && claim(walk, number) &&
              read_at(walk->file, head, walk->page_bytes, number * walk->page_bytes) &&
              head->number == number && head->kind == (span.depth > 1 ? PAGE_BRANCH : PAGE_LEAF) &&
              head->offsets_end > sizeof *head && head->offsets_end % 2 == 0 &&
              head->offsets_end <= head->nodes_start && head->nodes_start < walk->page_bytes &&
              check_nodes(walk, (const uint8_t *)head, span, entries);
    free(head);
    return ok;
}

static bool check_tree(struct walk *walk, const struct tree *tree, enum contents contents)
{
    size_t entries = 0;
    if (tree->root == SIZE_MAX)
        return !tree->entries;
    return tree->depth && tree->depth <= DEPTH_MAX &&
           check_page(walk, tree->root, (struct span){.contents = contents, .depth = tree->depth},
                      &entries) &&
           entries == tree->entries;
}

struct pages *pages_open(int file)
{
    struct pages *pages = must_alloc(sizeof *pages);
    struct root_page *roots = pages->roots;
    struct stat status = {0};
    pages->file = file;
    pages->is_read[0] = fstat(file, &status) == 0 && read_at(file, &roots[0], sizeof *roots, 0);
    pages->is_read[1] = read_at(file, &roots[1], sizeof *roots, roots[0].free_pages.page_bytes);
    pages->bytes = (size_t)status.st_size;
    return pages;
}

void pages_close(struct pages *pages)
{
    free(pages);
}

size_t pages_file_bytes(const struct pages *pages)
{
    return pages->bytes;
}

const char *pages_find_damage(const struct pages *pages, const char *skipped,
                              const _Atomic bool *abandoned)
{
    const struct root_page *roots = pages->roots;
    if (!pages->is_read[0])
        return "its first page cannot be read";
    if (roots[0].format != FORMAT)
        return NULL;
    size_t page_bytes = roots[0].free_pages.page_bytes;
    if (page_bytes < PAGE_BYTES_MIN || page_bytes > PAGE_BYTES_MAX || !pages->is_read[1] ||
        roots[1].free_pages.page_bytes != page_bytes)
        return "its page size is wrong";

    /* Damage here could put the transaction before the last in force, which is otherwise sound. */
    size_t later = roots[1].transaction > roots[0].transaction;
    const struct root_page *root = &roots[later];
    if (root->transaction % 2 != later ||
        (root->transaction && roots[!later].transaction != root->transaction - 1))
        return "its last two transactions are not consecutive";

    /* The last pages may be missing from the file, if they are free and were never written. */
    size_t bytes = pages->bytes;
    if (root->last_page > bytes / sizeof(size_t))
        return "most of it is missing";
    struct walk walk = {.file = pages->file,
                        .skipped = bytes_of_text(skipped),
                        .is_abandoned = abandoned,
                        .page_bytes = page_bytes,
                        .pages = root->last_page + 1,
                        .transaction = root->transaction,
                        .is_claimed = must_alloc(root->last_page / 8 + 1)};
    bool ok = !root->tables.flags && check_tree(&walk, &root->tables, TABLES) &&
              (root->free_pages.flags & UINT8_MAX) == TREE_HAS_NUMBER_KEYS &&
              check_tree(&walk, &root->free_pages, FREE_PAGES) &&
              walk.pages <= bytes / page_bytes + walk.claimed;
    free(walk.is_claimed);
    return ok || is_abandoned(&walk) ? NULL : "its pages do not fit together";
}
