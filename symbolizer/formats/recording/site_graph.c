#include "symbolizer/formats/recording/site_graph.h"

void site_graph_free(struct site_graph *graph)
{
    vector_free(&graph->sites);
    vector_free(&graph->links);
    id_index_free(&graph->link_ids);
}

uint32_t site_graph_add(struct site_graph *graph, uint32_t function)
{
    vector_push(&graph->sites, (struct site){.function = function});
    return (uint32_t)graph->sites.count - 1;
}

uint32_t *site_graph_far_place(struct site_graph *graph, uint32_t list, uint32_t place)
{
    const struct site_link *links = graph->links.items;
    uint32_t id = id_index_intern(&graph->link_ids, id_hash(list, place), graph->links.count, at,
                                  links[at].list == list && links[at].place == place);
    if (id == graph->links.count)
        vector_push(&graph->links, (struct site_link){list, place, SITE_NONE});
    return &graph->links.items[id].site;
}
