#define _DEFAULT_SOURCE
#define _DARWIN_C_SOURCE
#define _FILE_OFFSET_BITS 64

#include "record/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#ifdef _WIN32

#define WIN32_LEAN_AND_MEAN
#include <io.h>
#include <windows.h>

#define PATH_ROOM 4096
#define MOST_BYTES_A_CALL (1u << 30)

static bool check(BOOL succeeded)
{
    if (!succeeded) {
        DWORD error = GetLastError();
        errno = error == ERROR_FILE_NOT_FOUND || error == ERROR_PATH_NOT_FOUND ? ENOENT
                : error == ERROR_FILE_EXISTS                                   ? EEXIST
                : error == ERROR_SHARING_VIOLATION                             ? EWOULDBLOCK
                : error == ERROR_ACCESS_DENIED                                 ? EACCES
                : error == ERROR_DISK_FULL                                     ? ENOSPC
                : error == ERROR_INSUFFICIENT_BUFFER                           ? ENAMETOOLONG
                                                                               : EIO;
    }
    return succeeded;
}

static HANDLE handle_of(int file)
{
    return (HANDLE)_get_osfhandle(file);
}

static bool widen(const char *path, wchar_t *wide)
{
    return check(MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, wide, PATH_ROOM));
}

// Sharing deletion lets a file be renamed while it is open. A writer shares no writing: its lock.
static int open_path(const char *path, bool writes, DWORD creation)
{
    wchar_t wide[PATH_ROOM];
    if (!widen(path, wide)) {
        return -1;
    }
    DWORD sharing = FILE_SHARE_READ | FILE_SHARE_DELETE | (writes ? 0 : FILE_SHARE_WRITE);
    HANDLE handle = CreateFileW(wide, writes ? GENERIC_WRITE : GENERIC_READ, sharing, NULL,
                                creation, FILE_ATTRIBUTE_NORMAL, NULL);
    if (!check(handle != INVALID_HANDLE_VALUE)) {
        return -1;
    }
    int file = _open_osfhandle((intptr_t)handle, _O_NOINHERIT);
    if (file < 0) {
        CloseHandle(handle);
    }
    return file;
}

int rtk_file_open(const char *path, int64_t *size)
{
    int file = open_path(path, false, OPEN_EXISTING);
    if (file >= 0) {
        *size = GetFileType(handle_of(file)) == FILE_TYPE_DISK ? _filelengthi64(file) : -1;
    }
    return file;
}

int rtk_file_create(const char *path)
{
    return open_path(path, true, CREATE_NEW);
}

int rtk_file_claim(const char *path)
{
    return open_path(path, true, CREATE_ALWAYS);
}

void rtk_file_close(int file)
{
    _close(file);
}

bool rtk_path_is_special(const char *path)
{
    wchar_t wide[PATH_ROOM];
    DWORD kind = widen(path, wide) ? GetFileAttributesW(wide) : INVALID_FILE_ATTRIBUTES;
    return kind != INVALID_FILE_ATTRIBUTES &&
           (kind & (FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_DEVICE)) != 0;
}

int64_t rtk_file_read(int file, void *to, size_t size, uint64_t offset)
{
    OVERLAPPED place = {.Offset = (DWORD)offset, .OffsetHigh = (DWORD)(offset >> 32)};
    DWORD count = 0, asked = size < MOST_BYTES_A_CALL ? (DWORD)size : MOST_BYTES_A_CALL;
    BOOL done = ReadFile(handle_of(file), to, asked, &count, &place);
    return check(done || GetLastError() == ERROR_HANDLE_EOF) ? (int64_t)count : -1;
}

int64_t rtk_file_write(int file, const void *from, size_t size)
{
    DWORD count = 0, asked = size < MOST_BYTES_A_CALL ? (DWORD)size : MOST_BYTES_A_CALL;
    return check(WriteFile(handle_of(file), from, asked, &count, NULL)) ? (int64_t)count : -1;
}

bool rtk_file_sync(int file)
{
    return check(FlushFileBuffers(handle_of(file)));
}

// An open file tells its own whole path, so no folder is needed.
int rtk_folder_hold(void)
{
    return RTK_NO_FOLDER;
}

void rtk_folder_release(int folder)
{
    (void)folder;
}

static bool find_path(int file, wchar_t *wide)
{
    DWORD length = GetFinalPathNameByHandleW(handle_of(file), wide, PATH_ROOM, 0);
    if (length >= PATH_ROOM) {
        SetLastError(ERROR_INSUFFICIENT_BUFFER);
    }
    return check(length > 0 && length < PATH_ROOM);
}

bool rtk_file_publish(int file, int folder, char *draft, const char *path)
{
    (void)folder;
    wchar_t from[PATH_ROOM], to[PATH_ROOM];
    if (!rtk_file_sync(file) || !find_path(file, from)) {
        return false;
    }
    wcscpy(to, from)[wcslen(from) - (strlen(draft) - strlen(path))] = L'\0';
    return check(MoveFileExW(from, to, MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH));
}

void rtk_file_remove(int file, int folder, const char *draft)
{
    (void)folder;
    (void)draft;
    wchar_t wide[PATH_ROOM];
    if (find_path(file, wide)) {
        DeleteFileW(wide);
    }
}

#else

#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static int close_in_failure(int file)
{
    int cause = errno;
    close(file);
    errno = cause;
    return -1;
}

int rtk_file_open(const char *path, int64_t *size)
{
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat facts;
    if (file < 0 || fstat(file, &facts) != 0) {
        return file < 0 ? -1 : close_in_failure(file);
    }
    *size = S_ISREG(facts.st_mode) ? (int64_t)facts.st_size : -1;
    return file;
}

int rtk_file_create(const char *path)
{
    return open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

int rtk_file_claim(const char *path)
{
    int file = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666);
    if (file < 0) {
        return -1;
    }
#ifndef __wasi__
    // A file system without locks is no reason to refuse; only a lock that is held is.
    if (flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        return close_in_failure(file);
    }
#endif
    return ftruncate(file, 0) == 0 ? file : close_in_failure(file);
}

void rtk_file_close(int file)
{
    close(file);
}

bool rtk_path_is_special(const char *path)
{
    struct stat facts;
    return stat(path, &facts) == 0 && !S_ISREG(facts.st_mode);
}

int64_t rtk_file_read(int file, void *to, size_t size, uint64_t offset)
{
    return pread(file, to, size, (off_t)offset);
}

int64_t rtk_file_write(int file, const void *from, size_t size)
{
    return write(file, from, size);
}

bool rtk_file_sync(int file)
{
#ifdef F_FULLFSYNC
    if (fcntl(file, F_FULLFSYNC) == 0) {
        return true;
    }
#endif
    return fsync(file) == 0;
}

int rtk_folder_hold(void)
{
    return open(".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

void rtk_folder_release(int folder)
{
    if (folder != RTK_NO_FOLDER) {
        close(folder);
    }
}

static int base_of(int folder, const char *path)
{
    // WASI finds a whole path only when it is given no folder.
    return folder == RTK_NO_FOLDER || path[0] == '/' ? AT_FDCWD : folder;
}

bool rtk_file_publish(int file, int folder, char *draft, const char *path)
{
    int base = base_of(folder, path);
    if (!rtk_file_sync(file) || renameat(base, draft, base, path) != 0) {
        return false;
    }
    // The file is whole under one name or the other, and some file systems cannot sync a folder,
    // so a failure from here on is not reported.
    char *slash = strrchr(draft, '/');
    if (slash != NULL) {
        slash[1] = '\0';
    }
    int parent = openat(base, slash == NULL ? "." : draft, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (parent >= 0) {
        rtk_file_sync(parent);
        close(parent);
    }
    return true;
}

void rtk_file_remove(int file, int folder, const char *draft)
{
    (void)file;
    unlinkat(base_of(folder, draft), draft, 0);
}

#endif
