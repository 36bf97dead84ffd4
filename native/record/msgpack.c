#include "record/msgpack.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    NIL = 0xC0,
    FALSE = 0xC2,
    TRUE = 0xC3,
    FLOAT = 0xCA,
    DOUBLE = 0xCB,
    SIGNED = 0xD0
};

// The forms of a number or a length: one that fits in the first byte, then wider and wider ones.
typedef struct family {
    const char *name;
    uint8_t fixed, fixed_count;
    uint8_t sized, least_width, most_width;
} family;

static const family numbers = {"a whole number", 0x00, 128, 0xCC, 1, 8};
static const family texts = {"text", 0xA0, 32, 0xD9, 1, 4};
static const family binaries = {"bytes", 0, 0, 0xC4, 1, 4};
static const family arrays = {"an array", 0x90, 16, 0xDC, 2, 4};
static const family maps = {"a map", 0x80, 16, 0xDE, 2, 4};

uint8_t *rtk_msg_extend(rtk_msg_writer *writer, size_t size)
{
    if (writer->failed || size >= SIZE_MAX / 2 - writer->size ||
        !rtk_buffer_reserve(writer->heap, &writer->bytes, writer->size + size + 1, 1)) {
        writer->failed = true;
        return NULL;
    }
    writer->size += size;
    return (uint8_t *)writer->bytes.data + writer->size - size;
}

static void put_tagged(rtk_msg_writer *writer, unsigned tag, uint64_t value, unsigned width)
{
    uint8_t *to = rtk_msg_extend(writer, 1 + width);
    if (to != NULL) {
        to[0] = (uint8_t)tag;
        for (unsigned i = width; i > 0; i--, value >>= 8) {
            to[i] = (uint8_t)value;
        }
    }
}

static void put_head(rtk_msg_writer *writer, const family *forms, uint64_t value)
{
    if (value < forms->fixed_count) {
        put_tagged(writer, forms->fixed + (unsigned)value, 0, 0);
        return;
    }
    unsigned tag = forms->sized, width = forms->least_width;
    for (; width < 8 && value >> 8 * width != 0; width *= 2) {
        tag++;
    }
    writer->failed = writer->failed || width > forms->most_width;
    put_tagged(writer, tag, value, width);
}

static uint8_t *put_run(rtk_msg_writer *writer, const family *forms, const void *bytes, size_t size)
{
    put_head(writer, forms, size);
    uint8_t *to = rtk_msg_extend(writer, size);
    return to == NULL || bytes == NULL ? to : memcpy(to, bytes, size);
}

void rtk_msg_put_nil(rtk_msg_writer *writer)
{
    put_tagged(writer, NIL, 0, 0);
}

void rtk_msg_put_bool(rtk_msg_writer *writer, bool value)
{
    put_tagged(writer, value ? TRUE : FALSE, 0, 0);
}

void rtk_msg_put_uint(rtk_msg_writer *writer, uint64_t value)
{
    put_head(writer, &numbers, value);
}

void rtk_msg_put_wide(rtk_msg_writer *writer, uint64_t value)
{
    put_tagged(writer, numbers.sized + 3u, value, 8);
}

void rtk_msg_put_double(rtk_msg_writer *writer, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    put_tagged(writer, DOUBLE, bits, 8);
}

void rtk_msg_put_text(rtk_msg_writer *writer, const char *text)
{
    put_run(writer, &texts, text, strlen(text));
}

rtk_msg_writer *rtk_msg_put_key(rtk_msg_writer *writer, const char *key)
{
    rtk_msg_put_text(writer, key);
    return writer;
}

uint8_t *rtk_msg_put_bytes(rtk_msg_writer *writer, const void *bytes, size_t size)
{
    return put_run(writer, &binaries, bytes, size);
}

void rtk_msg_put_array(rtk_msg_writer *writer, uint32_t count)
{
    put_head(writer, &arrays, count);
}

void rtk_msg_put_map(rtk_msg_writer *writer, uint32_t count)
{
    put_head(writer, &maps, count);
}

void rtk_msg_open(rtk_msg_reader *reader, const void *bytes, size_t size)
{
    reader->at = size == 0 ? (const void *)"" : bytes;
    reader->end = reader->at + size;
    reader->key = NULL;
    reader->failed = false;
    reader->cause[0] = '\0';
}

bool rtk_msg_refuse(rtk_msg_reader *reader, const char *format, ...)
{
    if (!reader->failed) {
        reader->failed = true;
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(reader->cause, sizeof reader->cause, format, arguments);
        va_end(arguments);
    }
    return false;
}

static const char *subject(const rtk_msg_reader *reader)
{
    return reader->key == NULL ? "a value" : reader->key;
}

static const uint8_t *take(rtk_msg_reader *reader, uint64_t size)
{
    if (size > (size_t)(reader->end - reader->at)) {
        rtk_msg_refuse(reader, "%s claims %" PRIu64 " bytes, and only %zu are left",
                       subject(reader), size, (size_t)(reader->end - reader->at));
    }
    if (reader->failed) {
        return NULL;
    }
    reader->at += size;
    return reader->at - size;
}

static uint64_t take_number(rtk_msg_reader *reader, unsigned width)
{
    const uint8_t *bytes = take(reader, width);
    uint64_t value = 0;
    for (unsigned i = 0; i < width && bytes != NULL; i++) {
        value = value << 8 | bytes[i];
    }
    return value;
}

static uint64_t get_head(rtk_msg_reader *reader, const family *forms, uint64_t most)
{
    unsigned tag = (unsigned)take_number(reader, 1);
    uint64_t value = tag - forms->fixed;
    if (value >= forms->fixed_count) {
        unsigned steps = tag - forms->sized;
        // Languages without unsigned types write every number in the signed forms.
        bool is_signed = forms == &numbers && tag - SIGNED <= 3;
        steps = is_signed ? tag - SIGNED : steps;
        if (steps > 3 || forms->least_width << steps > forms->most_width) {
            return rtk_msg_refuse(reader, "%s is not %s", subject(reader), forms->name);
        }
        value = take_number(reader, (unsigned)forms->least_width << steps);
        if (is_signed && value >> ((8u << steps) - 1) != 0) {
            return rtk_msg_refuse(reader, "%s is not %s", subject(reader), forms->name);
        }
    }
    if (value > most) {
        rtk_msg_refuse(reader, "%s %s %" PRIu64 ", above the most allowed, %" PRIu64,
                       subject(reader), forms == &numbers ? "is" : "has a length of", value, most);
    }
    return reader->failed ? 0 : value;
}

bool rtk_msg_get_nil(rtk_msg_reader *reader)
{
    bool nil = !reader->failed && reader->at < reader->end && *reader->at == NIL;
    reader->at += nil;
    return nil;
}

bool rtk_msg_get_bool(rtk_msg_reader *reader)
{
    uint64_t tag = take_number(reader, 1);
    if (tag != TRUE && tag != FALSE) {
        rtk_msg_refuse(reader, "%s is not true or false", subject(reader));
    }
    return tag == TRUE;
}

uint64_t rtk_msg_get_uint(rtk_msg_reader *reader, uint64_t most)
{
    return get_head(reader, &numbers, most);
}

double rtk_msg_get_double(rtk_msg_reader *reader)
{
    unsigned tag = reader->at < reader->end ? *reader->at : NIL;
    if (tag != FLOAT && tag != DOUBLE) {
        // JavaScript's libraries, among others, write a float that is whole as an integer.
        return (double)rtk_msg_get_uint(reader, UINT32_MAX);
    }
    take(reader, 1);
    if (tag == FLOAT) {
        uint32_t bits = (uint32_t)take_number(reader, 4);
        float value;
        memcpy(&value, &bits, sizeof value);
        return value;
    }
    uint64_t bits = take_number(reader, 8);
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

size_t rtk_msg_get_text(rtk_msg_reader *reader, char *text, size_t capacity)
{
    size_t size = (size_t)get_head(reader, &texts, capacity - 1);
    const uint8_t *bytes = take(reader, size);
    text[0] = '\0';
    if (bytes == NULL || !rtk_is_text(bytes, size)) {
        return rtk_msg_refuse(reader, "%s is not UTF-8, or holds a NUL", subject(reader));
    }
    memcpy(text, bytes, size);
    text[size] = '\0';
    return size;
}

const uint8_t *rtk_msg_get_bytes(rtk_msg_reader *reader, size_t *size)
{
    uint64_t claimed = get_head(reader, &binaries, UINT32_MAX);
    const uint8_t *bytes = take(reader, claimed);
    *size = bytes == NULL ? 0 : (size_t)claimed;
    return bytes == NULL ? reader->end : bytes;
}

static uint32_t get_count(rtk_msg_reader *reader, const family *forms, uint32_t most)
{
    uint64_t count = get_head(reader, forms, most);
    if (count > (size_t)(reader->end - reader->at)) {
        return rtk_msg_refuse(reader, "%s claims %" PRIu64 " items, and only %zu bytes are left",
                              subject(reader), count, (size_t)(reader->end - reader->at));
    }
    return (uint32_t)count;
}

uint32_t rtk_msg_get_array(rtk_msg_reader *reader, uint32_t most)
{
    return get_count(reader, &arrays, most);
}

uint32_t rtk_msg_get_map(rtk_msg_reader *reader, uint32_t most)
{
    return get_count(reader, &maps, most);
}

void rtk_msg_expect_array(rtk_msg_reader *reader, uint32_t count)
{
    uint32_t found = rtk_msg_get_array(reader, UINT32_MAX);
    if (found != count) {
        rtk_msg_refuse(reader, "%s has %" PRIu32 " items, not %" PRIu32, subject(reader), found,
                       count);
    }
}

void rtk_msg_expect_map(rtk_msg_reader *reader, uint32_t count)
{
    uint32_t found = rtk_msg_get_map(reader, UINT32_MAX);
    if (found != count) {
        rtk_msg_refuse(reader, "a map has %" PRIu32 " keys, not %" PRIu32 ", so a key is %s", found,
                       count, found > count ? "unknown or repeated" : "missing");
    }
}

rtk_msg_reader *rtk_msg_key(rtk_msg_reader *reader, const char *key)
{
    char found[128];
    reader->key = "a key";
    rtk_msg_get_text(reader, found, sizeof found);
    if (strcmp(found, key) != 0) {
        rtk_msg_refuse(reader, "the key '%s' is unknown, repeated or misplaced: '%s' belongs there",
                       found, key);
    }
    reader->key = key;
    return reader;
}

bool rtk_msg_close(rtk_msg_reader *reader)
{
    if (reader->at != reader->end) {
        rtk_msg_refuse(reader, "%zu bytes are left over", (size_t)(reader->end - reader->at));
    }
    return !reader->failed;
}

bool rtk_is_text(const void *bytes, size_t size)
{
    static const uint32_t least[] = {1, 0x80, 0x800, 0x10000};
    for (const uint8_t *at = bytes, *end = at + size; at < end;) {
        uint32_t lead = *at++;
        unsigned more = (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0);
        if ((lead >= 0x80 && lead < 0xC0) || lead >= 0xF8 || more > (size_t)(end - at)) {
            return false;
        }
        uint32_t point = more == 0 ? lead : lead & 0x3Fu >> more;
        for (unsigned i = 0; i < more; i++, at++) {
            if (*at >> 6 != 2) {
                return false;
            }
            point = point << 6 | (*at & 0x3Fu);
        }
        if (point < least[more] || point > 0x10FFFF || (point >= 0xD800 && point < 0xE000)) {
            return false;
        }
    }
    return true;
}
