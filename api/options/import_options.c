#include "api/options/common_options.h"
#include "base/numbers.h"
#include "data/import/import.h"

#define FIELD(name) offsetof(ImportOptions, name)

static const Option OPTIONS[] = {
    {"edges", OPTION_TEXT, FIELD(edges), "FILE", .repeats = FIELD(all_edges),
     .help = "a source and a target per row, or an adjacency matrix. Like the next three: text or "
             "JSON, also gzipped; Parquet or Arrow; a folder of such parts; .npy; scipy's sparse "
             ".npz; or Matrix Market. For a typed graph, "
             "give SRC:REL:DST=FILE once for each relation, and TYPE=FILE to --features, --labels "
             "and --nodes"},
    {"features", OPTION_TEXT, FIELD(features), "FILE", .repeats = FIELD(all_features),
     .help = "numbers, categories, dates or a list of numbers, a row per node"},
    {"labels", OPTION_TEXT, FIELD(labels), "FILE", .repeats = FIELD(all_labels),
     .help = "a column of classes or of lists, several of 0/1 or of numbers, or repeated rows of "
             "node and label"},
    {"split", OPTION_TEXT, FIELD(split), "FILE",
     .help = "a table of node and split: train, val or test; or an .npz of masks or lists"},
    {"nodes", OPTION_TEXT, FIELD(nodes), "FILE", .repeats = FIELD(all_nodes),
     .help = "the ids of all nodes, in order (default: those of the features, else all that are "
             "met)"},
    {"train", OPTION_TEXT, FIELD(train), "FILE", .help = "the ids of the train nodes, or a mask"},
    {"val", OPTION_TEXT, FIELD(val), "FILE", .help = "the same for validation"},
    {"test", OPTION_TEXT, FIELD(test), "FILE", .help = "the same for the test"},
    {"undirected", OPTION_FLAG, FIELD(undirected),
     .help =
         "add each missing reverse edge; in a typed graph, to each relation within one node type"},
    {"directed", OPTION_FLAG, FIELD(directed),
     .help = "keep the edges as they are (default, unless the format stores each edge once)"},
    {"header", OPTION_TEXT, FIELD(header), "ROLE,..",
     .help =
         "the tables whose first row is a header though it looks like data, such as edges,labels"},
    {"no-header", OPTION_TEXT, FIELD(no_header), "ROLE,..",
     .help = "the tables whose first row is data though it looks like a header"},
    {"no-reverse-relations", OPTION_FLAG, FIELD(no_reverse_relations),
     .help = "do not add a relation rev_NAME for each relation of a typed graph"},
    {"drop-relations", OPTION_TEXT, FIELD(drop_relations), "REL,..",
     .help = "relations to leave out, by name or by the last part of their IRI (default: those "
             "that state the labels)"},
    {"keep-relations", OPTION_TEXT, FIELD(keep_relations), "REL,..",
     .help = "relations to keep though they give the labels away, since new nodes will have them "
             "too"},
    {"edges-as", OPTION_TEXT, FIELD(edges_as), "LAYOUT",
     .help =
         "pairs, a row for each edge; neighbours, a row for each node; or matrix. REL=LAYOUT,.. "
         "sets it for some relations (default: pairs)"},
    {"features-as", OPTION_TEXT, FIELD(features_as), "LAYOUT",
     .help = "table, a row for each node; or triplets of node, feature and value. TYPE=LAYOUT,.. "
             "sets it for some types (default: table)"},
    {"graph-column", OPTION_TEXT, FIELD(graph_column), "C|none",
     .help = "the column that says which of many graphs a row belongs to. Ids count within a "
             "graph, and a drawn split keeps each graph whole"},
    {"edge-columns", OPTION_TEXT, FIELD(edge_columns), "A,B",
     .help = "the columns of source and target, by name or by number from 1 (default: the usual "
             "names, else the first two)"},
    {"edge-variables", OPTION_TEXT, FIELD(edge_variables), "V,..",
     .help = "the adjacency matrix of a .mat source, or several as relations, by name or pattern "
             "(default: one with a usual name such as network). In the place of any FILE, "
             "FILE.mat:V names a variable"},
    {"weight-column", OPTION_TEXT, FIELD(weight_column), "C|none",
     .help = "the column of edge weights (default: one headed weight)"},
    {"edge-feature-columns", OPTION_TEXT, FIELD(edge_feature_columns), "C,..|none",
     .help = "the columns that are features of the edges, chosen as for --feature-columns "
             "(default: none in a table, and all of a source's edge_attr)"},
    {"type-column", OPTION_TEXT, FIELD(type_column), "C",
     .help = "the column of each edge's relation (default: untyped edges)"},
    {"id-column", OPTION_TEXT, FIELD(id_column), "C|none",
     .help = "the column of ids in the tables of nodes (default: one headed id, node or node_id; "
             "without one, row i is node i)"},
    {"first-id", OPTION_TEXT, FIELD(first_id), "0|1",
     .help = "the id of the first row of a table or matrix without ids (default: 0)"},
    {"row-order", OPTION_CHOICE, FIELD(row_order), "ids|listed", "auto",
     "where one table lists the ids 0 to N-1 out of order, and another has no ids: whether its row "
     "i is node i, or the i-th node listed",
     .choices = ROW_ORDERS},
    {"unknown-nodes", OPTION_CHOICE, FIELD(unknown_nodes), "error|drop", "auto",
     "what to do with an edge or row whose id is not among the nodes; auto is error, or in a "
     "prediction as in training",
     .choices = UNKNOWN_NODE_RULES},
    {"label-column", OPTION_TEXT, FIELD(label_column), "C[,..]",
     .help = "the column of classes, or those of 0/1 labels or of numbers, in --labels or else in "
             "--features "
             "(default: one headed label or class)"},
    {"label-type", OPTION_TEXT, FIELD(label_type), "TYPE",
     .help = "the node type to classify, where several have labels (default: the only one)"},
    {"task", OPTION_CHOICE, FIELD(task), "classes|multilabel|regression", "auto",
     "one class per node, any number of labels, or numbers to predict; auto tells from the labels",
     .choices = TASK_CHOICES},
    {"unlabelled", OPTION_TEXT, FIELD(unlabelled), "V,..|none",
     .help = "the values that mark an unknown label, beside empty cells and NaN (default: NA "
             "among numbers, and one negative value below classes that count from 0)"},
    {"feature-columns", OPTION_TEXT, FIELD(feature_columns), "C,..",
     .help = "the features, by name, number, range (3:7) or pattern (f_*) (default: all columns "
             "but ids, labels and split)"},
    {"drop-columns", OPTION_TEXT, FIELD(drop_columns), "C,..",
     .help = "columns that are neither features nor labels"},
    {"keep-columns", OPTION_TEXT, FIELD(keep_columns), "C,..",
     .help = "columns that are features, though they look like ids, labels or a split"},
    {"categorical", OPTION_TEXT, FIELD(categorical), "C,..|none",
     .help = "further columns of categories, such as integer codes; each value becomes a feature "
             "NAME=VALUE (default: text columns whose values recur)"},
    {"date-order", OPTION_CHOICE, FIELD(date_order), "dmy|mdy|ymd", "auto",
     "whether a date such as 03/04/05 has its day, its month or its year first",
     .choices = DATE_ORDERS},
    {"missing", OPTION_CHOICE, FIELD(missing), "auto|error|zero|mean", "auto",
     "what to do with a feature that is empty or NaN. auto gives it the mean of the train nodes, "
     "and adds a feature that marks it; mean is that of all nodes",
     .choices = MISSING_RULES},
    {"lists", OPTION_CHOICE, FIELD(lists), "indices|values|none", "auto",
     "what lists of whole numbers hold where all are equally long; none: no cell is a list",
     .choices = LIST_KINDS},
    {"unlisted", OPTION_CHOICE, FIELD(unlisted), "unlabelled|negative", "auto",
     "the nodes that a multilabel table leaves out", .choices = UNLISTED_RULES},
    {"decimal", OPTION_CHOICE, FIELD(decimal), "point|comma", "auto",
     "the decimal mark; the other one may then divide thousands", .choices = DECIMAL_MARKS},
    {"encoding", OPTION_TEXT, FIELD(encoding), "NAME",
     .help = "of text without a BOM, such as cp1252 (default: UTF-8)"},
    {"delimiter", OPTION_TEXT, FIELD(delimiter), "C",
     .help = "what divides the cells: a character, or tab, space, comma or semicolon. ROLE=C,.. "
             "sets it for some tables (default: found)"},
    {"skip-rows", OPTION_TEXT, FIELD(skip_rows), "N",
     .help = "the lines above the header or the first row. ROLE=N,.. sets it for some tables "
             "(default: found)"},
    {"allow", OPTION_CHOICES, FIELD(allow), "WHAT,..",
     .help = "likely mistakes that are meant here", .choices = ALLOWANCES},
    {"split-column", OPTION_TEXT, FIELD(split_column), "C",
     .help = "the column of the split, in --split or else in another table of nodes"},
    {"split-at", OPTION_TEXT, FIELD(split_at), "A,B",
     .help = "that column has numbers or dates: train is below A, and test is from B on"},
    {"split-index", OPTION_TEXT, FIELD(split_index), "K",
     .help = "which of the stored splits or columns of masks to use, from 0 (default: 0). The "
             "others are kept for train --splits"},
    {"split-fractions", OPTION_TEXT, FIELD(split_fractions), "A,B,C",
     .help = "draw train, val and test from the labelled nodes, by class (default: 0.6,0.2,0.2 "
             "where the "
             "source has no split)"},
    {"split-seed", OPTION_TEXT, FIELD(split_seed), "N",
     .help = "the seed of that draw (default: 0)"},
    {"caller-note", OPTION_TEXT, FIELD(caller_note), "TEXT",
     .help = "a text for a calling program to find again in the dataset and its models. The "
             "Python package sets it"},
};

const OptionGroup IMPORT_OPTIONS = {"Import", OPTIONS, COUNT_OF(OPTIONS)};
