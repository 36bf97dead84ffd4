// From the names that hosts write, such as "mut Body.position", to numbers and commands.
#ifndef RTK_CORE_NAMES_H
#define RTK_CORE_NAMES_H

#include "core/engine.h"

/// A type, or one of its fields.
typedef struct rtk_path {
    rtk_type type;
    uint32_t field; ///< RTK_NONE for the whole type
} rtk_path;

typedef struct rtk_term {
    rtk_path path;
    bool writes, excludes;
} rtk_term;

/// Reads the first of a list of terms, and moves `list` past it: to null after the last.
rtk_status rtk_term_take(rtk_engine *engine, const char **list, rtk_term *term);

/// Refuses a definition unless the registered type has its kind and its fields.
rtk_status rtk_type_match(rtk_engine *engine, const rtk_type_def *def, rtk_type type);

/// A command for one row, with what it points to. It must not be moved.
typedef struct rtk_draft {
    rtk_command command;
    rtk_entity entity;
    rtk_type types[RTK_MAX_TYPES];
    rtk_values values[RTK_MAX_FIELDS];
} rtk_draft;

/// Checks names and sizes. The values stay where they are.
rtk_status rtk_draft_fill(rtk_engine *engine, rtk_draft *draft, rtk_command_kind kind,
                          rtk_entity entity, const rtk_value *values, uint32_t count);

#endif
