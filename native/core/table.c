#include "core/table.h"

#include <stdatomic.h>
#include <string.h>

#include "core/digest.h"
#include "ops/ops.h"

#define PAGE_SIZE 4096
#define JUNK 0xFF
// A host that reads or writes a device's column piece by piece gets all of it after this many.
#define MOST_REMOTE_EDITS 32

// Heads a block that holds one field's lanes and then their leaves.
struct rtk_memory {
    atomic_uint references;
    rtk_heap heap;
};

_Static_assert(sizeof(rtk_memory) <= RTK_ALIGNMENT, "columns start one line into their block");

rtk_memory *rtk_memory_create(rtk_heap *heap, size_t size)
{
    rtk_memory *memory = rtk_allocate(heap, 1, RTK_ALIGNMENT + size);
    if (memory != NULL) {
        atomic_init(&memory->references, 1);
        memory->heap = *heap;
    }
    return memory;
}

void rtk_memory_retain(rtk_memory *memory)
{
    if (memory != NULL) {
        atomic_fetch_add(&memory->references, 1);
    }
}

void rtk_memory_release(rtk_memory *memory)
{
    if (memory != NULL && atomic_fetch_sub(&memory->references, 1) == 1) {
        rtk_heap heap = memory->heap;
        rtk_release(&heap, memory);
    }
}

static rtk_column make_column(rtk_scalar scalar, uint32_t length, uint32_t lane, uint32_t width)
{
    return (rtk_column){.row_size = rtk_scalar_size(scalar) * length,
                        .scalar = scalar,
                        .length = length,
                        .lane = lane,
                        .width = width,
                        .on_host = true,
                        .version = 1};
}

rtk_table *rtk_table_create(rtk_heap *heap, rtk_device *device, const rtk_schema *schema,
                            const rtk_type_set *types, uint32_t key_count)
{
    uint32_t column_count = key_count;
    for (rtk_type type = 0; type < schema->count; type++) {
        column_count += rtk_set_has(types, type) ? schema->types[type].column_count : 0;
    }
    rtk_table *table = rtk_allocate(heap, 1, sizeof(rtk_table) + column_count * sizeof(rtk_column));
    if (table == NULL) {
        return NULL;
    }
    *table = (rtk_table){.heap = heap,
                         .device = device,
                         .schema = schema,
                         .types = *types,
                         .columns = (rtk_column *)(table + 1),
                         .key_count = key_count};
    while (table->column_count < key_count) {
        table->columns[table->column_count++] = make_column(RTK_U64, 1, 0, 1);
    }
    for (uint32_t rank = 0; rank < schema->count; rank++) {
        rtk_type type = schema->by_name[rank];
        const rtk_type_info *info = &schema->types[type];
        if (!rtk_set_has(types, type)) {
            continue;
        }
        table->name_hash = rtk_mix_text(table->name_hash, info->name);
        table->first_column[type] = table->column_count;
        for (uint32_t i = 0; i < info->column_count; i++) {
            const rtk_column_info *column = &info->columns[i];
            table->columns[table->column_count++] = make_column(
                column->scalar, column->length, column->lane, info->fields[column->field].width);
        }
    }
    return table;
}

static void free_on_device(const rtk_table *table, void *memory)
{
    if (memory != NULL) {
        table->device->operations->free(table->device, memory);
    }
}

void rtk_table_destroy(rtk_table *table)
{
    if (table == NULL) {
        return;
    }
    for (uint32_t i = 0; i < table->column_count; i++) {
        rtk_column *column = &table->columns[i];
        free_on_device(table, column->device);
        free_on_device(table, column->shadow);
        if (column->lane == 0) {
            rtk_memory_release(column->memory);
        }
    }
    rtk_release(table->heap, table);
}

static bool grow_field(rtk_table *table, rtk_column *lanes, uint32_t capacity)
{
    if (lanes->row_size > SIZE_MAX / 8 / capacity) {
        return false;
    }
    size_t size = rtk_padded(lanes->row_size * capacity);
    // Lanes that lie whole pages apart would compete for the same cache sets.
    size_t lane_stride = size % PAGE_SIZE == 0 ? size + 256 : size;
    size_t leaf_count = size / RTK_LEAF_BYTES + 1;
    size_t lane_size = lane_stride + leaf_count * sizeof(uint64_t);
    rtk_memory *memory = rtk_memory_create(table->heap, lanes->width * lane_size);
    void *on_device[3] = {0};
    bool allocated = memory != NULL;
    for (uint32_t i = 0; i < lanes->width && allocated && !table->device->shares_memory; i++) {
        on_device[i] = table->device->operations->allocate(table->device, size);
        allocated = on_device[i] != NULL;
    }
    if (!allocated) {
        for (uint32_t i = 0; i < lanes->width; i++) {
            free_on_device(table, on_device[i]);
        }
        rtk_memory_release(memory);
        return false;
    }

    rtk_memory *old = lanes->memory;
    char *data = (char *)memory + RTK_ALIGNMENT;
    for (uint32_t i = 0; i < lanes->width; i++) {
        rtk_column *column = &lanes[i];
        size_t used = table->rows * column->row_size;
        if (used > 0 && column->on_host) {
            memcpy(data + i * lane_stride, column->host, used);
        }
        if (used > 0 && column->on_device) {
            table->device->operations->copy(table->device, on_device[i], column->device, used);
        }
        free_on_device(table, column->device);
        column->device = on_device[i];
        column->host = data + i * lane_stride;
        column->memory = memory;
        column->lane_stride = lane_stride;
        column->leaves = (uint64_t *)(void *)(data + lanes->width * lane_stride) + i * leaf_count;
        column->all_leaves_stale = true;
    }
    rtk_memory_release(old);
    return true;
}

bool rtk_table_reserve(rtk_table *table, uint64_t rows)
{
    if (rows <= table->capacity) {
        return true;
    }
    if (rows > RTK_MAX_ROWS) {
        return false;
    }
    // The first request is met exactly, since a resource or a grid never asks again.
    size_t capacity = table->capacity == 0 ? rows : rtk_grown(table->capacity, (size_t)rows);
    capacity = capacity < RTK_MAX_ROWS ? capacity : RTK_MAX_ROWS;
    for (uint32_t i = 0; i < table->column_count; i += table->columns[i].width) {
        if (!grow_field(table, &table->columns[i], (uint32_t)capacity)) {
            return false;
        }
    }
    table->capacity = (uint32_t)capacity;
    return true;
}

static void fetch_rows(const rtk_table *table, rtk_column *column, uint32_t row, uint32_t count)
{
    rtk_device *device = table->device;
    size_t begin = row * column->row_size, size = count * column->row_size;
    device->operations->download(device, column->host + begin, (char *)column->device + begin,
                                 size);
    device->downloaded_bytes += size;
}

static void send_rows(const rtk_table *table, rtk_column *column, uint32_t row, uint32_t count)
{
    rtk_device *device = table->device;
    size_t begin = row * column->row_size, size = count * column->row_size;
    device->operations->upload(device, (char *)column->device + begin, column->host + begin, size);
    device->uploaded_bytes += size;
}

void rtk_column_download(const rtk_table *table, rtk_column *column)
{
    fetch_rows(table, column, 0, table->rows);
    table->device->operations->wait(table->device);
    column->on_host = true;
}

void rtk_table_download(rtk_table *table)
{
    for (uint32_t i = 0; i < table->column_count; i++) {
        if (!table->columns[i].on_host) {
            fetch_rows(table, &table->columns[i], 0, table->rows);
            table->columns[i].on_host = true;
        }
    }
    table->device->operations->wait(table->device);
}

// Whether to reach some rows on the device, and leave the rest of the column there.
static bool stays_remote(const rtk_table *table, rtk_column *column, uint32_t count)
{
    return !column->on_host && count < table->rows / 4 &&
           column->remote_edits++ < MOST_REMOTE_EDITS;
}

static void changed_remotely(rtk_column *column)
{
    column->all_leaves_stale = true;
    column->version++;
}

const void *rtk_column_read_rows(const rtk_table *table, rtk_column *column, uint32_t row,
                                 uint32_t count)
{
    if (stays_remote(table, column, count)) {
        fetch_rows(table, column, row, count);
        table->device->operations->wait(table->device);
    } else {
        rtk_column_read(table, column);
    }
    return column->host + row * column->row_size;
}

// Where the host may replace whole rows. It calls finish_rows() once it has.
static void *replace_rows(const rtk_table *table, rtk_column *column, uint32_t row, uint32_t count)
{
    if (stays_remote(table, column, count)) {
        return column->host + row * column->row_size;
    }
    column->on_host |= count == table->rows;
    return rtk_column_write(table, column, row, count);
}

static void finish_rows(const rtk_table *table, rtk_column *column, uint32_t row, uint32_t count)
{
    if (!column->on_host) {
        send_rows(table, column, row, count);
        changed_remotely(column);
    }
}

void *rtk_column_write(const rtk_table *table, rtk_column *column, uint32_t row, uint32_t count)
{
    char *host = rtk_column_read(table, column);
    if (count == 0) {
        return host;
    }
    size_t begin = row * column->row_size;
    size_t last_leaf = (begin + count * column->row_size - 1) / RTK_LEAF_BYTES;
    for (size_t leaf = begin / RTK_LEAF_BYTES; leaf <= last_leaf; leaf++) {
        column->leaves[leaf] = 0;
    }
    if (column->on_device) {
        bool is_first = column->stale_begin == column->stale_end;
        column->stale_begin = is_first ? row : rtk_min_u32(column->stale_begin, row);
        column->stale_end = rtk_max_u32(is_first ? 0 : column->stale_end, row + count);
    }
    column->version++;
    return host + begin;
}

void *rtk_column_place(const rtk_table *table, rtk_column *column, const rtk_device *device,
                       bool writes)
{
    bool on_host = device->shares_memory;
    if (table->rows == 0) {
        return on_host ? column->host : column->device;
    }
    if (on_host) {
        rtk_column_read(table, column);
    } else {
        uint32_t begin = column->on_device ? column->stale_begin : 0;
        uint32_t end =
            column->on_device ? rtk_min_u32(column->stale_end, table->rows) : table->rows;
        if (begin < end) {
            send_rows(table, column, begin, end - begin);
        }
        column->on_device = true;
        column->stale_begin = column->stale_end = 0;
        column->remote_edits = writes ? 0 : column->remote_edits;
    }
    if (writes) {
        column->on_host = on_host;
        column->on_device = !on_host;
        column->all_leaves_stale = true;
        column->version++;
    }
    return on_host ? column->host : column->device;
}

static void leave_to_device(rtk_column *column)
{
    column->on_host = false;
    column->on_device = true;
    column->stale_begin = column->stale_end = column->remote_edits = 0;
    changed_remotely(column);
}

void rtk_column_claim(const rtk_table *table, rtk_column *column)
{
    rtk_column_place(table, column, table->device, false);
    leave_to_device(column);
}

void rtk_table_hand_over(rtk_table *table)
{
    for (uint32_t i = 1; i < table->column_count; i++) {
        leave_to_device(&table->columns[i]);
        table->columns[i].on_host = table->rows == 0;
    }
    table->columns[0].on_device = true;
    table->columns[0].stale_begin = table->columns[0].stale_end = 0;
}

void *rtk_column_shadow(const rtk_table *table, rtk_column *column)
{
    rtk_device *device = table->device;
    size_t size = table->rows * column->row_size;
    if (column->shadow_size < size) {
        size_t grown = rtk_padded(table->capacity * column->row_size);
        void *shadow = device->operations->allocate(device, grown);
        if (shadow == NULL) {
            return NULL;
        }
        free_on_device(table, column->shadow);
        column->shadow = shadow;
        column->shadow_size = grown;
    }
    device->operations->copy(device, column->shadow, rtk_column_place(table, column, device, false),
                             size);
    return column->shadow;
}

static uint32_t columns_to_change(const rtk_table *table)
{
    return table->device->keys_only ? 1 : table->column_count;
}

// For rows that come or go, whose values do not matter.
static void write_all(rtk_table *table, uint32_t row, uint32_t count)
{
    for (uint32_t i = 0, end = columns_to_change(table); i < end; i++) {
        rtk_column *column = &table->columns[i];
        if (column->on_host) {
            rtk_column_write(table, column, row, count);
        } else if (count > 0) {
            changed_remotely(column);
        }
    }
}

uint32_t rtk_table_append(rtk_table *table, uint32_t count)
{
    write_all(table, table->rows, count);
    table->rows += count;
    return table->rows - count;
}

void rtk_table_truncate(rtk_table *table, uint32_t rows)
{
    for (uint32_t i = 0; rows == 0 && i < columns_to_change(table); i++) {
        table->columns[i].on_host = true; // nothing is left to download
    }
    write_all(table, rows, table->rows - rows);
    table->rows = rows;
}

// Returns false if the host had better do it.
static bool move_remotely(rtk_table *table, rtk_column *column, uint32_t to, uint32_t from,
                          uint32_t count)
{
    if (count == 1 && !stays_remote(table, column, 1)) {
        return false;
    }
    bool overlaps = (to < from ? from - to : to - from) < count;
    char *source = overlaps && to != from ? rtk_column_shadow(table, column) : column->device;
    if (source != NULL && to != from) {
        table->device->operations->copy(table->device,
                                        (char *)column->device + to * column->row_size,
                                        source + from * column->row_size, count * column->row_size);
        changed_remotely(column);
    }
    return source != NULL;
}

static void move_rows(rtk_table *table, uint32_t to, uint32_t from, uint32_t count)
{
    for (uint32_t i = 0, end = columns_to_change(table); i < end && count > 0; i++) {
        rtk_column *column = &table->columns[i];
        if (!column->on_host && move_remotely(table, column, to, from, count)) {
            continue;
        }
        void *target = rtk_column_write(table, column, to, count);
        memmove(target, column->host + from * column->row_size, count * column->row_size);
    }
}

void rtk_table_insert(rtk_table *table, uint32_t row, uint32_t count)
{
    uint32_t end = rtk_table_append(table, count);
    move_rows(table, row + count, row, end - row);
}

void rtk_table_drop_front(rtk_table *table, uint32_t count)
{
    if (count > 0) {
        move_rows(table, 0, count, table->rows - count);
        rtk_table_truncate(table, table->rows - count);
    }
}

void rtk_table_remove(rtk_table *table, uint32_t row)
{
    move_rows(table, row, table->rows - 1, 1);
    rtk_table_truncate(table, table->rows - 1);
}

static void copy_value(rtk_table *to, rtk_column *target, uint32_t to_row, rtk_table *from,
                       rtk_column *source, uint32_t from_row)
{
    const size_t size = source->row_size;
    // A resource that is measured every tick must not make the host wait for it.
    if (!source->on_host && to->device == from->device &&
        (from->rows == 1 || stays_remote(from, source, 1))) {
        rtk_column_claim(to, target);
        to->device->operations->copy(to->device, (char *)target->device + to_row * size,
                                     (char *)source->device + from_row * size, size);
        return;
    }
    const char *values = rtk_column_read(from, source);
    memcpy(replace_rows(to, target, to_row, 1), values + from_row * size, size);
    finish_rows(to, target, to_row, 1);
}

void rtk_table_copy_row(rtk_table *to, uint32_t to_row, rtk_table *from, uint32_t from_row)
{
    for (rtk_type type = 0; type < to->schema->count && !to->device->keys_only; type++) {
        if (!rtk_set_has(&to->types, type) || !rtk_set_has(&from->types, type)) {
            continue;
        }
        for (uint32_t i = 0; i < to->schema->types[type].column_count; i++) {
            copy_value(to, rtk_table_column(to, type, i), to_row, from,
                       rtk_table_column(from, type, i), from_row);
        }
    }
}

static void normalise(rtk_scalar scalar, void *values, size_t count)
{
    if (scalar == RTK_F32) {
        for (rtk_f32 *value = values, *end = value + count; value < end; value++) {
            *value = rtk_canonical_f32(*value);
        }
    } else if (scalar == RTK_F64) {
        for (rtk_f64 *value = values, *end = value + count; value < end; value++) {
            *value = rtk_canonical_f64(*value);
        }
    } else if (scalar == RTK_BOOL) {
        for (uint8_t *value = values, *end = value + count; value < end; value++) {
            *value = *value != 0;
        }
    }
}

void rtk_column_normalise(const rtk_table *table, rtk_column *column)
{
    if (table->rows > 0) {
        normalise(column->scalar, rtk_column_write(table, column, 0, table->rows),
                  (size_t)table->rows * column->length);
    }
}

void rtk_table_put(rtk_table *table, rtk_type type, uint32_t field, uint32_t row, uint32_t count,
                   const void *data, size_t stride)
{
    rtk_column *lanes = rtk_table_field(table, type, field);
    size_t size = rtk_scalar_size(lanes->scalar);
    for (uint32_t lane = 0; lane < lanes->width && count > 0; lane++) {
        char *to = replace_rows(table, &lanes[lane], row, count);
        const char *from = (const char *)data + lane * size;
        if (lanes->length == 1) {
            rtk_copy_strided(to, size, from, stride, size, count);
        } else {
            for (size_t i = 0; i < count; i++) {
                rtk_copy_strided(to + i * lanes->row_size, size, from + i * stride,
                                 lanes->width * size, size, lanes->length);
            }
        }
        normalise(lanes->scalar, to, (size_t)count * lanes->length);
        finish_rows(table, &lanes[lane], row, count);
    }
}

void rtk_table_put_initial(rtk_table *table, rtk_type type, uint32_t row, uint32_t count)
{
    const rtk_type_info *info = &table->schema->types[type];
    for (uint32_t field = 0; field < info->field_count; field++) {
        rtk_table_put(table, type, field, row, count, info->fields[field].initial, 0);
    }
}

const uint64_t *rtk_table_put_packed(rtk_table *table, rtk_type type, uint32_t row,
                                     const uint64_t *words)
{
    uint32_t count = table->device->keys_only ? 0 : table->schema->types[type].column_count;
    for (uint32_t i = 0; i < count; i++) {
        rtk_column *column = rtk_table_column(table, type, i);
        size_t size = rtk_scalar_size(column->scalar);
        rtk_copy_strided(replace_rows(table, column, row, 1), size, words, sizeof *words, size,
                         column->length);
        finish_rows(table, column, row, 1);
        words += column->length;
    }
    return words;
}

void rtk_table_get_packed(const rtk_table *table, rtk_type type, uint32_t row, uint64_t *words)
{
    for (uint32_t i = 0; i < table->schema->types[type].column_count; i++) {
        rtk_column *column = rtk_table_column(table, type, i);
        const char *values = rtk_column_read_rows(table, column, row, 1);
        size_t size = rtk_scalar_size(column->scalar);
        memset(words, 0, column->length * sizeof *words);
        rtk_copy_strided(words, sizeof *words, values, size, size, column->length);
        words += column->length;
    }
}

void rtk_table_refresh_views(rtk_table *table)
{
    for (uint32_t i = 0; i < table->column_count; i++) {
        rtk_column *column = &table->columns[i];
        if (!column->on_host && atomic_load(&column->memory->references) > 1) {
            rtk_column_download(table, column);
        }
    }
}

bool rtk_table_holds(const rtk_table *table, const void *pointer)
{
    for (uint32_t i = 0; i < table->column_count; i++) {
        if ((uintptr_t)pointer - (uintptr_t)table->columns[i].host <
            table->columns[i].lane_stride) {
            return true;
        }
    }
    return false;
}

void rtk_table_drop_caches(rtk_table *table)
{
    for (uint32_t i = 0; i < table->column_count && table->capacity > 0; i++) {
        rtk_column *column = &table->columns[i];
        char *host = rtk_column_read(table, column);
        size_t used = table->rows * column->row_size;
        memset(host + used, JUNK, rtk_padded(used) - used);
        free_on_device(table, column->shadow);
        column->shadow = NULL;
        column->shadow_size = 0;
        column->on_device = false;
        column->all_leaves_stale = true;
        column->version++;
    }
}

void rtk_table_leave_device(rtk_table *table, rtk_device *cpu)
{
    for (rtk_column *column = table->columns; column < table->columns + table->column_count;
         column++) {
        free_on_device(table, column->device);
        free_on_device(table, column->shadow);
        column->device = column->shadow = NULL;
        column->shadow_size = 0;
        column->on_device = false;
    }
    table->device = cpu;
}

bool rtk_table_enter_device(rtk_table *table, rtk_device *device)
{
    table->device = device;
    for (uint32_t i = 0; i < table->column_count && table->capacity > 0; i++) {
        rtk_column *column = &table->columns[i];
        column->device =
            device->operations->allocate(device, rtk_padded(table->capacity * column->row_size));
        if (column->device == NULL) {
            return false;
        }
    }
    return true;
}
