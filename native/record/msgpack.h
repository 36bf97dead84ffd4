// The subset of MessagePack that Retick's files and messages use. A writer and a reader remember
// their first failure and do nothing after it, so a caller checks once, at the end.
#ifndef RTK_RECORD_MSGPACK_H
#define RTK_RECORD_MSGPACK_H

#include "core/memory.h"

/// Zeros with `heap` set make an empty one. Setting `size` and `failed` to 0 reuses it.
typedef struct rtk_msg_writer {
    rtk_heap *heap;
    rtk_buffer bytes;
    size_t size;
    bool failed; ///< memory ran out, or one value passed 4 GiB
} rtk_msg_writer;

/// Adds `size` bytes that are no value by themselves, for the caller to fill. Null on failure.
uint8_t *rtk_msg_extend(rtk_msg_writer *writer, size_t size);
void rtk_msg_put_nil(rtk_msg_writer *writer);
void rtk_msg_put_bool(rtk_msg_writer *writer, bool value);
/// In the shortest form.
void rtk_msg_put_uint(rtk_msg_writer *writer, uint64_t value);
/// In nine bytes, whatever the value.
void rtk_msg_put_wide(rtk_msg_writer *writer, uint64_t value);
void rtk_msg_put_double(rtk_msg_writer *writer, double value);
void rtk_msg_put_text(rtk_msg_writer *writer, const char *text);
/// Puts text, and returns the writer, for the key's value.
rtk_msg_writer *rtk_msg_put_key(rtk_msg_writer *writer, const char *key);
/// Returns where the bytes are, to be filled if `bytes` is null. Null on failure.
uint8_t *rtk_msg_put_bytes(rtk_msg_writer *writer, const void *bytes, size_t size);
void rtk_msg_put_array(rtk_msg_writer *writer, uint32_t count);
void rtk_msg_put_map(rtk_msg_writer *writer, uint32_t count);

typedef struct rtk_msg_reader {
    const uint8_t *at, *end;
    const char *key; ///< the latest that was read, for messages
    bool failed;
    char cause[320];
} rtk_msg_reader;

void rtk_msg_open(rtk_msg_reader *reader, const void *bytes, size_t size);
/// Fails the reader, unless it has failed already. Returns false.
bool rtk_msg_refuse(rtk_msg_reader *reader, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

// After a failure these give zero or an empty value.

/// Takes a nil if one is next.
bool rtk_msg_get_nil(rtk_msg_reader *reader);
bool rtk_msg_get_bool(rtk_msg_reader *reader);
uint64_t rtk_msg_get_uint(rtk_msg_reader *reader, uint64_t most);
double rtk_msg_get_double(rtk_msg_reader *reader);
/// Copies UTF-8 without a NUL, and ends it with one. Returns its length.
size_t rtk_msg_get_text(rtk_msg_reader *reader, char *text, size_t capacity);
/// Points into the reader's bytes, at any alignment.
const uint8_t *rtk_msg_get_bytes(rtk_msg_reader *reader, size_t *size);
/// Each refuses a count above `most` or beyond the bytes that are left.
uint32_t rtk_msg_get_array(rtk_msg_reader *reader, uint32_t most);
uint32_t rtk_msg_get_map(rtk_msg_reader *reader, uint32_t most);
/// Each takes the head of an array or a map of exactly `count`.
void rtk_msg_expect_array(rtk_msg_reader *reader, uint32_t count);
void rtk_msg_expect_map(rtk_msg_reader *reader, uint32_t count);
/// Takes a key that must be `key`, and returns the reader, for its value.
rtk_msg_reader *rtk_msg_key(rtk_msg_reader *reader, const char *key);
/// Refuses bytes that are left over. Returns whether all went well.
bool rtk_msg_close(rtk_msg_reader *reader);

/// Whether the bytes are UTF-8 without a NUL.
bool rtk_is_text(const void *bytes, size_t size);

#endif
