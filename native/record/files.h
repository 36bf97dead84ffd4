// What readers and writers need of the file system. Paths are UTF-8 on Windows. A function that
// fails returns -1 or false, and sets errno.
#ifndef RTK_RECORD_FILES_H
#define RTK_RECORD_FILES_H

#include "retick/base.h"

/// Never waits, not even for a pipe's writer. `size` is -1 for a folder or a special file.
int rtk_file_open(const char *path, int64_t *size);
/// Fails with EEXIST if there is such a file.
int rtk_file_create(const char *path);
/// Creates or empties a file. Fails with EWOULDBLOCK while another writer has claimed it.
int rtk_file_claim(const char *path);
void rtk_file_close(int file);
/// Whether a folder or a special file is there.
bool rtk_path_is_special(const char *path);

/// Both return the bytes that they moved, which may be fewer than `size`.
int64_t rtk_file_read(int file, void *to, size_t size, uint64_t offset);
int64_t rtk_file_write(int file, const void *from, size_t size);
bool rtk_file_sync(int file);

/// Remembers the working folder, which the host may leave while a file is being written.
int rtk_folder_hold(void);
void rtk_folder_release(int folder);
/// What a writer that holds no folder has.
#define RTK_NO_FOLDER (-1)

/// Gives the open file at `draft`, which is `path` and an ASCII suffix, that path for good. On
/// success `draft` may be overwritten.
bool rtk_file_publish(int file, int folder, char *draft, const char *path);
void rtk_file_remove(int file, int folder, const char *draft);

#endif
