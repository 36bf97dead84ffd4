// The registered types, as the rest of the core sees them.
#ifndef RTK_CORE_SCHEMA_H
#define RTK_CORE_SCHEMA_H

#include "retick/program.h"

typedef struct rtk_field {
    char name[RTK_MAX_NAME + 1];
    rtk_scalar scalar;
    uint32_t width, length;
    uint32_t first_column;
    void *initial; ///< never null
} rtk_field;

/// One lane of one field. A type's columns go field by field, lane by lane.
typedef struct rtk_column_info {
    rtk_scalar scalar;
    uint32_t length;
    uint32_t field, lane;
} rtk_column_info;

typedef struct rtk_type_info {
    char name[RTK_MAX_NAME + 1];
    rtk_kind kind;
    rtk_field *fields;
    uint32_t field_count;
    rtk_column_info *columns;
    uint32_t column_count;
    uint32_t dimensions; ///< of a grid; 0 until it is added
    uint32_t shape[3];
    rtk_edges edges;
} rtk_type_info;

typedef struct rtk_schema {
    rtk_type_info types[RTK_MAX_TYPES];
    uint32_t count;
    rtk_type by_name[RTK_MAX_TYPES]; ///< the types in order of name
    rtk_scalar real;                 ///< RTK_FX or RTK_F32
} rtk_schema;

static inline size_t rtk_scalar_size(rtk_scalar scalar)
{
    switch (scalar) {
    case RTK_BOOL:
        return 1;
    case RTK_I64:
    case RTK_U64:
    case RTK_F64:
    case RTK_ENTITY:
        return 8;
    default:
        return 4;
    }
}

#endif
