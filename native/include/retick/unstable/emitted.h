/// What the C that `retick build --emit-c` writes hands to an engine. A host calls the function in
/// the header that comes with that C, and needs nothing here.
#ifndef RETICK_EMITTED_H
#define RETICK_EMITTED_H

#include "retick/engine.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Code comes for each instruction set from RTK_ISA_BASELINE up. All but the first may be null.
#define RTK_EMITTED_PATHS 3

typedef struct rtk_emitted_system {
    const char *name;
    uint64_t digest; ///< as in rtk_system_description
    size_t scratch_size;
    void (*code[RTK_EMITTED_PATHS])(void);
} rtk_emitted_system;

typedef struct rtk_emitted_def {
    uint32_t size;
    const char *release;       ///< the rtk_version() that wrote it
    uint32_t arithmetic;       ///< its RTK_ARITHMETIC_VERSION
    uint32_t contract_size;    ///< of the structs that the code shares with the engine
    const rtk_type_def *types; ///< as its header declares them
    uint32_t type_count;
    const rtk_emitted_system *systems;
    uint32_t system_count;
    /// Each tells whether the host's compiler has kept to IEEE arithmetic on that path.
    bool (*is_exact[RTK_EMITTED_PATHS])(void);
    uint64_t reserved[4];
} rtk_emitted_def;

/// Runs the program's scripts through compiled code from now on. Refused, with the name of the
/// first that differs, unless the types and the scripts are those that the code was written for.
RTK_API rtk_status rtk_emitted_bind(rtk_engine *engine, const rtk_emitted_def *def);

#ifdef __cplusplus
}
#endif

#endif
