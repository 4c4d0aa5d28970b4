#include "data/import/sniff.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/numbers.h"

static const char SAVE_AS_CSV[] = "save it as CSV";

static const struct {
    const char *magic;
    Sniffed result;
} SIGNATURES[] = {
    {"PK\x03\x04", {FILE_ZIP, "a zip archive, such as an .npz or .xlsx", SAVE_AS_CSV}},
    {"PK\x05\x06", {FILE_ZIP, "an empty zip archive", SAVE_AS_CSV}},
    {"\x89HDF", {FILE_HDF5, "an HDF5 file", SAVE_AS_CSV}},
    {"\x93NUMPY", {FILE_OTHER, "a single NumPy array", "put all arrays into one .npz"}},
    {"\x1f\x8b", {FILE_OTHER, "compressed with gzip", "unpack it with gunzip"}},
    {"\xff\xfe", {FILE_OTHER, "text in UTF-16", "save it as UTF-8"}},
    {"\xfe\xff", {FILE_OTHER, "text in UTF-16", "save it as UTF-8"}},
    {"%%MatrixMarket", {FILE_OTHER, "a Matrix Market file", SAVE_AS_CSV}},
    {"{\"", {FILE_OTHER, "JSON", SAVE_AS_CSV}},
    {"{\n", {FILE_OTHER, "JSON", SAVE_AS_CSV}},
    {"{\r", {FILE_OTHER, "JSON", SAVE_AS_CSV}},
    {"[[", {FILE_OTHER, "JSON", SAVE_AS_CSV}},
    {"[{", {FILE_OTHER, "JSON", SAVE_AS_CSV}},
    {"[\n", {FILE_OTHER, "JSON", SAVE_AS_CSV}},
    {"<?xml", {FILE_OTHER, "XML", SAVE_AS_CSV}},
};

static Sniffed unreadable(const char *description, const char *remedy) {
    return (Sniffed){FILE_UNREADABLE, description, remedy};
}

Sniffed sniff_file(const char *path) {
    struct stat info;
    if (stat(path, &info) != 0)
        return unreadable(errno == EACCES ? "not readable" : "missing", "check the path");
    if (S_ISDIR(info.st_mode))
        return unreadable("a folder", "name a file");
    if (!S_ISREG(info.st_mode))
        return unreadable("a pipe or a device", "save it to a file, which can be read twice");
    FILE *file = fopen(path, "rb");
    if (!file)
        return unreadable("not readable", "check its permissions");
    char start[512];
    size_t size = fread(start, 1, sizeof start, file);
    bool failed = ferror(file) != 0;
    if (fclose(file) != 0 || failed)
        return unreadable("not readable", "check the disk");

    if (size == 0)
        return (Sniffed){FILE_EMPTY, "empty", "check how it was written"};
    for (int i = 0; i < COUNT_OF(SIGNATURES); i++) {
        size_t length = strlen(SIGNATURES[i].magic);
        if (size >= length && memcmp(start, SIGNATURES[i].magic, length) == 0)
            return SIGNATURES[i].result;
    }
    if (memchr(start, '\0', size))
        return (Sniffed){FILE_OTHER, "binary, or text in UTF-16", "save it as CSV in UTF-8"};
    return (Sniffed){FILE_TEXT, "text", SAVE_AS_CSV};
}
