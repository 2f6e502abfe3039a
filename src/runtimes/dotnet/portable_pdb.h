/*
 * A portable PDB: the source lines of an assembly's methods, by offset in their IL. It is laid out
 * as metadata is. The bytes are untrusted, and borrowed.
 */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "runtimes/dotnet/metadata.h"

/* A zeroed one knows of no method. */
struct portable_pdb {
    struct dotnet_metadata metadata;
    struct map bodies; /* from an async method or an iterator to the MoveNext that is its body */
};

/* Where the IL of a statement begins. */
struct sequence_point {
    uint32_t offset;
    uint32_t document;
    uint32_t line; /* 0 for code that the compiler has added */
};

typedef VECTOR(struct sequence_point) sequence_points;

/* False, and zeroed, unless it is a portable PDB with this id, of PDB_ID_SIZE bytes. */
bool portable_pdb_open(struct portable_pdb *pdb, struct cursor bytes, const uint8_t *id);
void portable_pdb_free(struct portable_pdb *pdb);
/* Unpacks the result of pe_image_embedded_pdb(). */
bool portable_pdb_unpack(struct cursor embedded, struct buffer *bytes);

/* In rising order, and none if they are damaged. The caller frees them. */
sequence_points portable_pdb_points(const struct portable_pdb *pdb, uint32_t method);
/* The caller frees it. Its separator is "/", also if it was built on Windows. NULL if damaged. */
char *portable_pdb_document(const struct portable_pdb *pdb, uint32_t document);
/* From a method to the body of its state machine, and back. 0 if there is none. */
uint32_t portable_pdb_body_of(const struct portable_pdb *pdb, uint32_t method);
uint32_t portable_pdb_starter_of(const struct portable_pdb *pdb, uint32_t body);
