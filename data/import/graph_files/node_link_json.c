/* Node-link JSON, as NetworkX and d3 have it: an object with a list of nodes and a list of links.
 * Cytoscape has the two in an object "elements", and the attributes of each in "data". */
#include <inttypes.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "data/import/formats/json_nodes.h"
#include "data/import/formats/node_link.h"
#include "data/import/graph_files/parsers.h"
#include "data/import/rows/table.h"

enum { MAX_NAME_BYTES = 1 << 10, MAX_TUPLE_BYTES = 1 << 12 };

typedef struct {
    ParsedGraph *graph;
    JsonFile file;
    Elements *list; /* the one being read */
    Element element;
    char name[MAX_NAME_BYTES]; /* the key that was read last, after those of its objects: "a.b" */

    bool has_nodes, has_links, says_directed;
    bool is_cytoscape;
    bool says_multigraph, says_links; /* NetworkX writes the one, and wrote the other at first */
    bool has_number_ids;
    bool has_other_ends; /* than whole numbers from 0 */
    int64_t largest_end;
} Reader;

static Status add_text(Reader *reader, const Elements *elements, int32_t field, const char *text) {
    return element_add(elements, &reader->element, field, text, strlen(text));
}

static Status add_token(Reader *reader, const Elements *elements, int32_t field) {
    JsonToken token = reader->file.token;
    if (token.kind == TOKEN_STRING && strchr(token.text, *LIST_MARK))
        return FAIL_TOKEN(&reader->file, "has a control character; remove it");
    return add_text(reader, elements, field, token.kind == TOKEN_NULL ? "" : token.text);
}

/* Ids */

/* A tuple of Python is saved as a list. It gets the name that it has in GraphML. */
static Status read_tuple(Reader *reader, const Elements *elements, int32_t field) {
    JsonFile *file = &reader->file;
    char text[MAX_TUPLE_BYTES] = "(";
    char *end = text + 1;
    for (int depth = 1; depth > 0;) {
        TRY(json_file_next(file));
        int nesting = json_token_nesting(file->token.kind);
        if (strlen(file->token.text) + sizeof ", ''" > (size_t)(text + sizeof text - end))
            return FAIL_TOKEN(file, "is in an id longer than 4,096 bytes; shorten it");
        const char *quote = file->token.kind == TOKEN_STRING ? "'" : "";
        end = stpcpy(end, nesting >= 0 && end[-1] != '(' ? ", " : "");
        end = stpcpy(end, quote);
        end = stpcpy(end, nesting > 0 ? "(" : nesting < 0 ? ")" : file->token.text);
        end = stpcpy(end, quote);
        depth += nesting;
    }
    return add_text(reader, elements, field, text);
}

static Status read_id(Reader *reader, const Elements *elements, int32_t field) {
    JsonFile *file = &reader->file;
    TokenKind kind = file->token.kind;
    if (kind == TOKEN_NULL || kind == TOKEN_OBJECT)
        return FAIL_TOKEN(file, "should be a node's id; give a number, a string or a list");
    if (field == FIELD_ID) {
        reader->has_number_ids |= kind == TOKEN_NUMBER;
    } else if (!reader->has_other_ends) {
        Id id = graph_cell_id(file->token.text);
        reader->has_other_ends =
            kind != TOKEN_NUMBER || id.text == file->token.text || id.number < 0;
        reader->largest_end = max_i64(reader->largest_end, id.number);
    }
    return kind == TOKEN_ARRAY ? read_tuple(reader, elements, field)
                               : add_token(reader, elements, field);
}

/* d3 puts the nodes themselves in the place of a link's ends. */
static Status read_end(Reader *reader, const Elements *elements, int32_t field) {
    JsonFile *file = &reader->file;
    if (file->token.kind != TOKEN_OBJECT)
        return read_id(reader, elements, field);
    int64_t size = reader->element.size;
    for (bool has_id = false;;) {
        TRY(json_file_next(file));
        if (file->token.kind != TOKEN_KEY)
            return STATUS_OK;
        bool is_id = json_file_is_key(file, "id");
        if (has_id || !(is_id || json_file_is_key(file, "index"))) {
            TRY(json_file_skip(file));
            continue;
        }
        has_id = is_id;
        reader->element.size = size;
        TRY(json_file_next(file));
        TRY(read_id(reader, elements, field));
    }
}

/* Attributes */

/* Lists within the list are laid end to end, as a matrix is by rows. */
static Status read_items(Reader *reader, const Elements *elements, int32_t field) {
    JsonFile *file = &reader->file;
    TRY(add_text(reader, elements, field, LIST_MARK));
    for (int depth = 1; depth > 0;) {
        TRY(json_file_next(file));
        int nesting = json_token_nesting(file->token.kind);
        if (nesting == 0 && file->token.kind != TOKEN_KEY)
            TRY(add_token(reader, elements, field));
        depth += nesting;
    }
    return STATUS_OK;
}

/* Reads an object that has begun. The names of its keys follow `prefix` bytes of reader->name. */
static Status read_object(Reader *reader, Elements *elements, size_t prefix) {
    JsonFile *file = &reader->file;
    char *name = reader->name;
    for (;;) {
        TRY(json_file_next(file));
        if (file->token.kind != TOKEN_KEY)
            return STATUS_OK;
        size_t length = prefix + strlen(file->token.text);
        if (length + 2 > MAX_NAME_BYTES)
            return FAIL_TOKEN(file, "is in a name longer than 1,024 bytes; shorten it");
        memcpy(name + prefix, file->token.text, length - prefix + 1);
        TRY(json_file_next(file));
        if (!elements->are_edges && strcmp(name, "id") == 0) {
            TRY(read_id(reader, elements, FIELD_ID));
        } else if (elements->are_edges && strcmp(name, "source") == 0) {
            TRY(read_end(reader, elements, FIELD_SOURCE));
        } else if (elements->are_edges && strcmp(name, "target") == 0) {
            TRY(read_end(reader, elements, FIELD_TARGET));
        } else if (file->token.kind == TOKEN_OBJECT) {
            name[length] = '.';
            TRY(read_object(reader, elements, length + 1));
        } else if (file->token.kind == TOKEN_ARRAY) {
            TRY(read_items(reader, elements, elements_field(elements, name)));
        } else if (file->token.kind != TOKEN_NULL) {
            TRY(add_token(reader, elements, elements_field(elements, name)));
        }
    }
}

static Status read_wrapped_object(Reader *reader, Elements *elements) {
    JsonFile *file = &reader->file;
    for (;;) {
        TRY(json_file_next(file));
        if (file->token.kind != TOKEN_KEY)
            return STATUS_OK;
        if (json_file_is_key(file, "data")) {
            TRY(json_file_expect(file, TOKEN_OBJECT, "an object of attributes"));
            TRY(read_object(reader, elements, 0));
        } else {
            TRY(json_file_skip(file));
        }
    }
}

static Status read_element(JsonFile *file, void *state) {
    Reader *reader = state;
    reader->element.line = file->token.line;
    TRY(reader->is_cytoscape ? read_wrapped_object(reader, reader->list)
                             : read_object(reader, reader->list, 0));
    return elements_append(reader->list, &reader->element);
}

static Status read_elements(Reader *reader, Elements *elements, bool *was_read) {
    JsonFile *file = &reader->file;
    if (*was_read)
        return FAIL_TOKEN(file, "begins a second list of %s; keep one",
                          elements->are_edges ? "links" : "nodes");
    *was_read = true;
    reader->list = elements;
    return json_file_objects(file, read_element, reader);
}

static Status read_entries(Reader *reader);

static Status read_entry(Reader *reader) {
    JsonFile *file = &reader->file;
    ParsedGraph *graph = reader->graph;
    bool is_links = json_file_is_key(file, "links");
    reader->says_links |= is_links;
    reader->says_multigraph |= json_file_is_key(file, "multigraph");
    if (json_file_is_key(file, "nodes"))
        return read_elements(reader, &graph->nodes, &reader->has_nodes);
    if (is_links || json_file_is_key(file, "edges"))
        return read_elements(reader, &graph->edges, &reader->has_links);
    if (json_file_is_key(file, "elements") && !reader->is_cytoscape && !reader->has_nodes) {
        reader->is_cytoscape = true;
        graph->is_directed |= !reader->says_directed;
        return read_entries(reader);
    }
    if (!json_file_is_key(file, "directed"))
        return json_file_skip(file);
    TRY(json_file_expect(file, TOKEN_BOOL, "true or false"));
    reader->says_directed = true;
    graph->is_directed = *file->token.text == 't';
    return STATUS_OK;
}

static Status read_entries(Reader *reader) {
    JsonFile *file = &reader->file;
    TRY(json_file_expect(file, TOKEN_OBJECT, "an object with the lists \"nodes\" and \"links\""));
    for (;;) {
        TRY(json_file_next(file));
        if (file->token.kind != TOKEN_KEY)
            return STATUS_OK;
        TRY(read_entry(reader));
    }
}

static Status read_file(Reader *reader) {
    JsonFile *file = &reader->file;
    TRY(read_entries(reader));
    TRY(json_file_next(file));
    if (reader->has_nodes && reader->has_links)
        return STATUS_OK;
    return FAIL_INPUT("%s has no list %s; save the graph with NetworkX's node_link_data, or give "
                      "a table of JSON after --edges",
                      file->path, reader->has_nodes ? "\"links\" or \"edges\"" : "\"nodes\"");
}

/* Whether links give ids or positions */

/* Stops where a node repeats an id, which the tables then refuse. */
static Status load_ids(const Elements *nodes, IdTable *ids) {
    ElementReader *rows = element_reader_open(nodes);
    Status status = STATUS_OK;
    for (int64_t node = 0, line = 0; node < nodes->count && node == ids->count; node++) {
        status = element_reader_next(rows, &line);
        if (status != STATUS_OK)
            break;
        id_table_add(ids, graph_cell_id(element_reader_cell(rows, FIELD_ID)));
    }
    element_reader_close(rows);
    return status;
}

static Status follow_links(const Elements *edges, const IdTable *ids, LinkOrder *order) {
    ElementReader *rows = element_reader_open(edges);
    Status status = STATUS_OK;
    for (int64_t link = 0, line = 0; link < edges->count && status == STATUS_OK; link++) {
        status = element_reader_next(rows, &line);
        if (status == STATUS_OK)
            link_order_add(order, ids,
                           (Node)graph_cell_id(element_reader_cell(rows, FIELD_SOURCE)).number,
                           (Node)graph_cell_id(element_reader_cell(rows, FIELD_TARGET)).number);
    }
    element_reader_close(rows);
    return status;
}

/* All ends are numbers that could be positions, and the nodes have ids. */
static Status judge_ends(const Reader *reader, bool *are_positions) {
    ParsedGraph *graph = reader->graph;
    IdTable ids = {0};
    LinkOrder order = {0};
    Status status = load_ids(&graph->nodes, &ids);
    if (status == STATUS_OK && ids.count == graph->nodes.count)
        status = follow_links(&graph->edges, &ids, &order);
    id_table_free(&ids);
    TRY(status);
    /* NetworkX wrote positions before its version 2, and d3 does beside ids that are names. */
    bool may_be_old = reader->says_multigraph && reader->says_links;
    *are_positions = order.has_no_id && (may_be_old || !reader->has_number_ids);
    if (order.has_no_id || !order.readings_differ || !may_be_old || order.falls_as_positions ||
        !order.falls_as_ids)
        return STATUS_OK;
    *are_positions = graph->options->row_order == ROW_ORDER_LISTED;
    if (graph->options->row_order != ROW_ORDER_AUTO)
        return STATUS_OK;
    return FAIL_INPUT("%s: the ends of the links could be ids, or positions in \"nodes\" as "
                      "NetworkX 1 wrote them; give --row-order ids, or --row-order listed for "
                      "positions",
                      graph->path);
}

static Status settle_keys(const Reader *reader) {
    ParsedGraph *graph = reader->graph;
    const Elements *nodes = &graph->nodes;
    if (nodes->fields[FIELD_ID].count == 0) {
        int32_t name = elements_find(nodes, "name");
        graph->keys_only_count = !reader->has_other_ends;
        graph->key_field = graph->keys_only_count ? NO_FIELD : name != NO_FIELD ? name : FIELD_ID;
        return STATUS_OK;
    }
    bool are_positions = false;
    if (!reader->has_other_ends && reader->largest_end < min_i64(nodes->count, MAX_NODES))
        TRY(judge_ends(reader, &are_positions));
    graph->key_field = are_positions ? NO_FIELD : FIELD_ID;
    return STATUS_OK;
}

bool node_link_json_begins(const char *start) {
    static const char *const KEYS[] = {"\"nodes\"", "\"links\"", "\"edges\"", "\"multigraph\"",
                                       "\"generated_by\""};
    bool has_key = false;
    for (int i = 0; i < COUNT_OF(KEYS); i++)
        has_key |= strstr(start, KEYS[i]) != NULL;
    return has_key && start[strspn(start, " \t\r\n")] == '{';
}

Status node_link_json_parse(ParsedGraph *graph) {
    Reader reader = {.graph = graph, .file = {.path = graph->path}};
    TRY(json_reader_open(graph->path, graph->options->encoding, JSON_ONE_VALUE,
                         &reader.file.reader));
    Status status = read_file(&reader);
    json_reader_close(reader.file.reader);
    free(reader.element.bytes);
    TRY(status);
    TRY(parsed_graph_finish(graph));
    if (reader.is_cytoscape && reader.says_multigraph) /* as NetworkX writes it */
        graph->id_copy = "value";
    return settle_keys(&reader);
}
