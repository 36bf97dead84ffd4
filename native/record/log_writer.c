#include "record/log_writer.h"

#define NODE_ROOM (RTK_INDEX_WIDTH * 20)

void rtk_log_writer_open(rtk_log_writer *writer, rtk_heap *heap, const char *path, bool partial)
{
    rtk_output_open_file(&writer->output, heap, path, partial);
    writer->body.heap = heap;
    if (!rtk_buffer_reserve(heap, &writer->body.bytes, NODE_ROOM, 1)) {
        rtk_output_fail(&writer->output, RTK_ERR_OUT_OF_MEMORY, "no memory for a log; free some");
    }
}

// Returns the entry for the node.
static rtk_index_entry write_node(rtk_log_writer *writer, uint32_t level)
{
    const rtk_index_entry *node = writer->nodes[level];
    rtk_index_entry entry = {node->tick, writer->output.size};
    rtk_msg_put_array(&writer->body, writer->widths[level]);
    for (uint32_t i = 0; i < writer->widths[level]; i++) {
        rtk_msg_put_array(&writer->body, 2);
        rtk_msg_put_uint(&writer->body, node[i].tick);
        rtk_msg_put_uint(&writer->body, node[i].offset);
    }
    rtk_sink_send(rtk_output_sink(&writer->output), RTK_RECORD_INDEX, &writer->body);
    writer->widths[level] = 0;
    return entry;
}

// Writes a level's node, and enters it in the level above.
static void spill(rtk_log_writer *writer, uint32_t level)
{
    if (writer->widths[level + 1] == RTK_INDEX_WIDTH) {
        spill(writer, level + 1);
    }
    rtk_index_entry entry = write_node(writer, level);
    writer->nodes[level + 1][writer->widths[level + 1]++] = entry;
}

uint64_t rtk_tick_hash(const void *body, size_t size)
{
    rtk_msg_reader reader;
    rtk_msg_open(&reader, body, size);
    return rtk_msg_get_uint(&reader, UINT64_MAX);
}

void rtk_log_writer_put(rtk_log_writer *writer, rtk_record_kind kind, const void *body, size_t size)
{
    bool is_keyframe = kind == RTK_RECORD_PROGRAM || kind == RTK_RECORD_STATE;
    if (is_keyframe && writer->widths[0] == RTK_INDEX_WIDTH) {
        spill(writer, 0);
    }
    uint64_t offset = writer->output.size;
    rtk_output_put(&writer->output, kind, body, size);
    if (writer->output.status != RTK_OK) {
        return;
    }
    if (kind == RTK_RECORD_PROGRAM && writer->keyframe_count > 0) {
        writer->program_offset = offset;
    } else if (kind == RTK_RECORD_STATE) {
        offset = writer->program_offset != 0 ? writer->program_offset : offset;
        writer->program_offset = 0;
        writer->nodes[0][writer->widths[0]++] = (rtk_index_entry){writer->tick, offset};
        writer->keyframe_tick = writer->tick;
        writer->keyframe_count++;
    } else if (kind == RTK_RECORD_TICK) {
        writer->tick++;
        writer->hash = rtk_tick_hash(body, size);
    }
    writer->command_count += kind == RTK_RECORD_COMMAND || kind == RTK_RECORD_REPLACEMENT;
    writer->tick_failed = writer->tick_failed || kind == RTK_RECORD_FAILURE;
}

rtk_status rtk_log_writer_publish(rtk_log_writer *writer)
{
    uint32_t level = 0;
    for (; level + 1 < RTK_INDEX_DEPTH && writer->widths[level + 1] > 0; level++) {
        spill(writer, level);
    }
    uint64_t root = write_node(writer, level).offset;
    rtk_msg_writer *body = &writer->body;
    rtk_msg_put_array(body, 6);
    rtk_msg_put_wide(body, root);
    rtk_msg_put_wide(body, writer->tick);
    rtk_msg_put_wide(body, writer->hash);
    rtk_msg_put_wide(body, writer->keyframe_count);
    rtk_msg_put_wide(body, writer->command_count);
    rtk_msg_put_bool(body, writer->tick_failed);
    rtk_sink_send(rtk_output_sink(&writer->output), RTK_RECORD_END, body);
    return rtk_output_publish(&writer->output);
}

void rtk_log_writer_close(rtk_log_writer *writer)
{
    rtk_output_close(&writer->output);
    rtk_buffer_release(writer->body.heap, &writer->body.bytes);
}
