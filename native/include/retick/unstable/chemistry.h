/// A colony's chemistry as data: rate plans and a signal grid. docs/chemistry.md gives the rules.
///
/// It has several parts, each a list of little-endian 32-bit words that is empty while the colony
/// has no such thing. A *packet* is a size in words for each part, and then the parts that it
/// carries.
#ifndef RETICK_CHEMISTRY_H
#define RETICK_CHEMISTRY_H

#include "retick/colony.h"

#ifdef __cplusplus
extern "C" {
#endif

/// In a packet, the size of a part that it does not carry.
#define RTK_PART_KEPT 0xFFFFFFFF

typedef enum rtk_chemistry_part {
    /// An rtk_rate_head, its instructions, and for each species the instruction that is its rate.
    RTK_PART_SPECIES_RATES,
    RTK_PART_COUPLED_RATES, ///< the same, and then one for each signal; it replaces the above
    RTK_PART_GRID,          ///< an rtk_signal_grid, and an rtk_signal for each signal
    RTK_PART_OBSTACLES,     ///< by site, 1 for solid and 0 for fluid
    RTK_PART_REACTION,      ///< floats: a source for each level, and then a loss for each
    RTK_PART_FACES,         ///< floats: the velocities across the x faces, the y and the z
    RTK_PART_LEVELS,        ///< floats: by signal, then x, then y, then z
    /// Floats, for RTK_RATE_EFFECTIVE_GROWTH: by slot, the length that a cell has gained since its
    /// birth and the steps that it took. The host sets them before each step.
    RTK_PART_HISTORY,
    RTK_PART_COUNT
} rtk_chemistry_part;

/// Those from RTK_RATE_MODULO on have no name in a JSON checkpoint.
typedef enum rtk_rate_operation {
    RTK_RATE_CONSTANT,
    RTK_RATE_SPECIES,
    RTK_RATE_POSITION_X,
    RTK_RATE_POSITION_Y,
    RTK_RATE_POSITION_Z,
    RTK_RATE_CELL_LENGTH,
    RTK_RATE_CELL_RADIUS,
    RTK_RATE_GROWTH_RATE,
    RTK_RATE_CELL_TYPE,
    RTK_RATE_CELL_VOLUME,
    RTK_RATE_CELL_SURFACE_AREA,
    RTK_RATE_ADD,
    RTK_RATE_SUBTRACT,
    RTK_RATE_MULTIPLY,
    RTK_RATE_DIVIDE,
    RTK_RATE_POWER,
    RTK_RATE_MINIMUM,
    RTK_RATE_MAXIMUM,
    RTK_RATE_NEGATE,
    RTK_RATE_EXPONENTIAL,
    RTK_RATE_LOGARITHM,
    RTK_RATE_LESS,
    RTK_RATE_LESS_EQUAL,
    RTK_RATE_GREATER,
    RTK_RATE_GREATER_EQUAL,
    RTK_RATE_EQUAL,
    RTK_RATE_SELECT,
    RTK_RATE_SIGNAL,
    RTK_RATE_CELL_VOLUME_CHANGE_RATE,
    RTK_RATE_MODULO,
    RTK_RATE_SINE,
    RTK_RATE_COSINE,
    RTK_RATE_TANGENT,
    RTK_RATE_ARCTANGENT, ///< of two operands, y and x
    RTK_RATE_EFFECTIVE_GROWTH,
    RTK_RATE_COUNT
} rtk_rate_operation;

typedef struct rtk_rate_head {
    uint32_t lenient; ///< 1 if only the outputs must be finite, and not every instruction
    uint32_t species_count, signal_count, instruction_count;
} rtk_rate_head;

typedef struct rtk_rate_instruction {
    uint32_t operation;
    uint32_t operands[3]; ///< earlier instructions; or first, the index of a species or a signal
    float value;
} rtk_rate_instruction;

typedef enum rtk_boundary {
    RTK_BOUNDARY_NO_FLUX,
    RTK_BOUNDARY_PERIODIC,
    RTK_BOUNDARY_FIXED
} rtk_boundary;

typedef enum rtk_integration {
    RTK_FORWARD_EULER,
    RTK_CRANK_NICOLSON,
    RTK_BACKWARD_EULER
} rtk_integration;

typedef enum rtk_grid_rules {
    RTK_RULES_NATIVE,
    /// Central advection, negative levels, cells off the grid, no test of stability, axes of size 1
    /// like any other, and signal rates as concentrations. Forward Euler on a plain grid only.
    RTK_RULES_CELLMODELLER,
    RTK_RULES_CELLMODELLER_MIRROR ///< the same, and a no-flux face reflects about its edge site
} rtk_grid_rules;

/// Faces go x lower, x upper, y lower and so on.
typedef struct rtk_signal_grid {
    uint32_t signal_count;
    uint32_t shape[3];
    float origin[3], spacing[3];
    uint32_t boundaries[6]; ///< rtk_boundary
    uint32_t integration;   ///< rtk_integration
    uint32_t max_iterations;
    float absolute_tolerance, relative_tolerance;
    uint32_t rules; ///< rtk_grid_rules
} rtk_signal_grid;

typedef struct rtk_signal {
    float diffusion;
    float advection[3];
    float outside[6]; ///< beyond each fixed face; else 0
} rtk_signal;

/// Replaces the parts that the packet carries. One atomic, recorded command.
RTK_API rtk_status rtk_colony_set_chemistry(rtk_engine *engine, const void *packet, size_t size);

typedef struct rtk_chemistry_info {
    uint32_t sizes[RTK_PART_COUNT]; ///< in words
    uint32_t signal_count;          ///< 0 without a grid
    /// Whether this engine has advanced a grid; if so, how the last solve went. None is state.
    bool has_solved;
    uint32_t iterations;
    float residual_rms;
    uint64_t reserved[4];
} rtk_chemistry_info;

/// Refused if the parts are not valid, as those of a damaged file or a plain write may not be.
RTK_API rtk_status rtk_colony_get_chemistry(rtk_engine *engine, rtk_chemistry_info *info);
/// Copies a part, which must have `size` words.
RTK_API rtk_status rtk_colony_read_chemistry(rtk_engine *engine, rtk_chemistry_part part,
                                             void *words, uint32_t size);

/// Gives every signal at each of `count` points in turn. `points` has all their x, then all their y
/// and z; null means the centres of the cells, of which there must be `count`.
RTK_API rtk_status rtk_colony_sample_signals(rtk_engine *engine, const float *points,
                                             uint32_t count, float *levels);

/// Carries and turns the cells that are not fixed with the velocity field. A recorded command.
/// `max_rotation_radians` bounds each substep, and 0 turns no cell.
RTK_API rtk_status rtk_colony_drift(rtk_engine *engine, float dt, float max_rotation_radians);

#ifdef __cplusplus
}
#endif

#endif
