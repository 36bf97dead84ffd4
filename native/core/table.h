// Rows of columns: the one storage behind components, resources, grids, events, inputs, histories
// and the free list. A column knows which side holds it, and which leaves of its hash still stand.
#ifndef RTK_CORE_TABLE_H
#define RTK_CORE_TABLE_H

#include "core/device.h"
#include "retick/world.h"

#define RTK_MAX_ROWS 0xFFFFFFFEu

typedef struct rtk_type_set {
    uint64_t words[RTK_MAX_TYPES / 64];
} rtk_type_set;

static inline bool rtk_set_has(const rtk_type_set *set, rtk_type type)
{
    return set->words[type / 64] >> type % 64 & 1;
}

static inline void rtk_set_put(rtk_type_set *set, rtk_type type, bool member)
{
    uint64_t bit = UINT64_C(1) << type % 64;
    set->words[type / 64] = (set->words[type / 64] & ~bit) | (member ? bit : 0);
}

/// A block with one reference, whose `size` bytes start RTK_ALIGNMENT into it. Null if none is
/// left.
rtk_memory *rtk_memory_create(rtk_heap *heap, size_t size);

typedef struct rtk_column {
    char *host;
    size_t row_size;
    rtk_scalar scalar;
    uint32_t length;
    uint32_t lane, width; ///< a field's lanes are adjacent columns in one block of memory
    rtk_memory *memory;
    size_t lane_stride;

    void *device; ///< null where the device shares the host's memory
    bool on_host, on_device;
    /// While it is on both sides, the rows that the host has changed since they were uploaded.
    uint32_t stale_begin, stale_end;
    uint32_t remote_edits; ///< small reads and writes since a kernel wrote it
    void *shadow;          ///< a copy from before the running system, in its device's memory
    size_t shadow_size;

    uint64_t version; ///< rises with every change
    /// While `version` is `restored_version`, the values are those that it had at
    /// `original_version`.
    uint64_t restored_version, original_version;
    uint64_t *leaves; ///< 0 marks one to hash again
    bool all_leaves_stale;
    uint64_t hash, hashed_version;
} rtk_column;

/// Columns 0 and 1 may be u64 keys: an entity, target or player, and an event's stamp or a tick.
/// The types' columns follow, in order of the types' names.
typedef struct rtk_table {
    rtk_heap *heap;
    rtk_device *device;
    const rtk_schema *schema;
    rtk_type_set types;
    uint32_t first_column[RTK_MAX_TYPES];
    rtk_column *columns;
    uint32_t column_count, key_count;
    uint32_t rows, capacity;
    uint32_t number;   ///< of a component table, what slots know it by
    uint32_t incoming; ///< rows that the command being prepared will add
    uint64_t name_hash;
} rtk_table;

/// Returns null when memory runs out.
rtk_table *rtk_table_create(rtk_heap *heap, rtk_device *device, const rtk_schema *schema,
                            const rtk_type_set *types, uint32_t key_count);
/// Accepts null.
void rtk_table_destroy(rtk_table *table);

/// Makes room for `rows` in all, which no function below does. On failure the rows are as before.
bool rtk_table_reserve(rtk_table *table, uint64_t rows);

/// Adds rows that hold junk, on the host, and returns the first.
uint32_t rtk_table_append(rtk_table *table, uint32_t count);
/// Opens a gap of `count` rows that hold junk before `row`.
void rtk_table_insert(rtk_table *table, uint32_t row, uint32_t count);
/// Closes up over the first `count` rows.
void rtk_table_drop_front(rtk_table *table, uint32_t count);
void rtk_table_truncate(rtk_table *table, uint32_t rows);
/// Moves the last row into the gap.
void rtk_table_remove(rtk_table *table, uint32_t row);

/// Copies the columns of each type that both tables have.
void rtk_table_copy_row(rtk_table *to, uint32_t to_row, rtk_table *from, uint32_t from_row);
/// Sets one field of `count` rows from values laid out as in rtk_values, making NaN canonical.
void rtk_table_put(rtk_table *table, rtk_type type, uint32_t field, uint32_t row, uint32_t count,
                   const void *data, size_t stride);
void rtk_table_put_initial(rtk_table *table, rtk_type type, uint32_t row, uint32_t count);
/// Sets all of a type's columns in one row from packed words, and returns the next word.
const uint64_t *rtk_table_put_packed(rtk_table *table, rtk_type type, uint32_t row,
                                     const uint64_t *words);

void rtk_table_get_packed(const rtk_table *table, rtk_type type, uint32_t row, uint64_t *words);

static inline rtk_column *rtk_table_column(const rtk_table *table, rtk_type type, uint32_t column)
{
    return &table->columns[table->first_column[type] + column];
}

static inline rtk_column *rtk_table_field(const rtk_table *table, rtk_type type, uint32_t field)
{
    return rtk_table_column(table, type, table->schema->types[type].fields[field].first_column);
}

void rtk_column_download(const rtk_table *table, rtk_column *column);

/// The host's copy, brought up to date.
static inline void *rtk_column_read(const rtk_table *table, rtk_column *column)
{
    if (!column->on_host) {
        rtk_column_download(table, column);
    }
    return column->host;
}

/// Likewise, but only `count` rows from `row` need be, and it returns where they are.
const void *rtk_column_read_rows(const rtk_table *table, rtk_column *column, uint32_t row,
                                 uint32_t count);

/// Where the host may change `count` rows from `row`.
void *rtk_column_write(const rtk_table *table, rtk_column *column, uint32_t row, uint32_t count);

/// The copy that `device` works on, brought up to date, and if `writes` the only one from now on.
void *rtk_column_place(const rtk_table *table, rtk_column *column, const rtk_device *device,
                       bool writes);
/// As rtk_column_place() for a write on the table's device, which may be about to add the first
/// rows.
void rtk_column_claim(const rtk_table *table, rtk_column *column);
/// Makes the shadow, for a system on the table's device. Returns null when memory runs out.
void *rtk_column_shadow(const rtk_table *table, rtk_column *column);

static inline const uint64_t *rtk_table_keys(const rtk_table *table, uint32_t key)
{
    return rtk_column_read(table, &table->columns[key]);
}

static inline void rtk_table_put_key(rtk_table *table, uint32_t key, uint32_t row, uint64_t value)
{
    *(uint64_t *)rtk_column_write(table, &table->columns[key], row, 1) = value;
}

/// Gives values that a host wrote in place their one stored form: 0 or 1, and the canonical NaN.
void rtk_column_normalise(const rtk_table *table, rtk_column *column);
/// Brings up to date the host's copy of each column that someone has retained.
void rtk_table_refresh_views(rtk_table *table);
/// Whether `pointer` lies in one of the host's columns.
bool rtk_table_holds(const rtk_table *table, const void *pointer);
/// Forgets hashes, shadows and the device's copies, and fills the padding with junk.
void rtk_table_drop_caches(rtk_table *table);

/// Brings the host's copy of every column up to date.
void rtk_table_download(rtk_table *table);
/// Says that the device now holds the table as it is, and the host only its first column.
void rtk_table_hand_over(rtk_table *table);
/// Frees what the table has on its device, of which the host must need nothing, and takes `cpu`.
void rtk_table_leave_device(rtk_table *table, rtk_device *cpu);
/// Makes room on a device. Whether or not that succeeds, the table is then that device's.
bool rtk_table_enter_device(rtk_table *table, rtk_device *device);

/// The size of a column of `size` bytes, padded as ops/launch.h promises.
static inline size_t rtk_padded(size_t size)
{
    return (size + 255) / 256 * 256;
}

#endif
