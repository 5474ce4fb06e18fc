/* What a segment has said so far of its sites. A site is a line of a function. A node names its
 * function by a place among the callees of its parent's site, and its own site by a place among
 * those of that function. A function goes by the site in its place 0. */
#pragma once

#include "symbolizer/base/id_index.h"
#include "symbolizer/base/vector.h"

#include <stdbool.h>

enum site_list { SITE_CALLEES, SITE_LINES };
/* Places below this need no look-up. */
enum { SITE_NEAR_PLACES = 3 };
/* No list holds the site that calls the roots, so its number also stands for none. */
enum { SITE_ROOT, SITE_NONE = SITE_ROOT };

struct site {
    /* An id in the profile. */
    uint32_t function;
    uint32_t line;
    /* The profile's frame for its latest node, if it has had one, and what that was asked for with.
     */
    uint32_t frame;
    uint32_t frame_line;
    uint8_t frame_kind;
    bool has_frame;
    bool has_line;
    /* An `enum frame_kind`: the latest that the file gave. */
    uint8_t kind;
    /* Private. */
    uint32_t near[2][SITE_NEAR_PLACES];
};

struct site_link {
    /* Twice the site, plus the list. */
    uint32_t list;
    uint32_t place;
    uint32_t site;
};

/* All zeros is an empty one. */
struct site_graph {
    VECTOR(struct site) sites;
    VECTOR(struct site_link) links;
    struct id_index link_ids;
};

void site_graph_free(struct site_graph *graph);

/* Returns its number. Sites move when one is added. */
uint32_t site_graph_add(struct site_graph *graph, uint32_t function);

uint32_t *site_graph_far_place(struct site_graph *graph, uint32_t list, uint32_t place);

/* Where the site in that place is kept, until the next call or the next new site. */
static inline uint32_t *site_graph_place(struct site_graph *graph, uint32_t site,
                                         enum site_list list, uint32_t place)
{
    return place < SITE_NEAR_PLACES ? &graph->sites.items[site].near[list][place]
                                    : site_graph_far_place(graph, site * 2 + list, place);
}
