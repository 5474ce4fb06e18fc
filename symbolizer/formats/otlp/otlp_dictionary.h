/* The tables that all profiles of an OTLP message share. Asking for an index adds that entry, and
 * those that it refers to, unless it is there. */
#pragma once

#include "symbolizer/report/report.h"

struct otlp_dictionary;

struct otlp_dictionary *otlp_dictionary_new(const struct report *report);
void otlp_dictionary_free(struct otlp_dictionary *dictionary);
/* Adds the fields of a ProfilesDictionary. */
void otlp_dictionary_encode(const struct otlp_dictionary *dictionary, struct buffer *out);

uint32_t otlp_string(struct otlp_dictionary *dictionary, const char *text);
/* `stack` is the profile's, without suspects. `build_ids` is its process's. */
uint32_t otlp_stack(struct otlp_dictionary *dictionary, uint32_t stack, uint32_t build_ids);
/* 0 unless both ids are hexadecimal digits, and as many as they must be. */
uint32_t otlp_link(struct otlp_dictionary *dictionary, const char *trace_id, const char *span_id);

/* An attribute's value is `text`, or `number` if that is NULL. Empty text and 0 are none. */
struct otlp_value {
    const char *text;
    uint64_t number;
};
/* 0 for none. */
uint32_t otlp_attribute(struct otlp_dictionary *dictionary, const char *key,
                        struct otlp_value value);
/* For a resource or a scope, which use no dictionary: adds a KeyValue, or a text, as `field`. */
void otlp_add_key_value(struct buffer *message, unsigned field, const char *key,
                        struct otlp_value value);
void otlp_add_text(struct buffer *message, unsigned field, const char *text);
