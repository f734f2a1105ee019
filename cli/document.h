/* What the commands' JSON documents have in common. */
#pragma once

#include <jansson.h>

/* Text from a profile, which need not be valid UTF-8; null for NULL. */
json_t *document_text(const char *text);
/* A whole number has no fraction, and what is not finite is null. */
json_t *document_number(double value);
/* Prints it, indented on a terminal, and frees it. */
void document_print(json_t *document);
