// The pool's few needs of threads: from POSIX, from Windows, or from a system that has none.
#ifndef RTK_CORE_THREADS_H
#define RTK_CORE_THREADS_H

#include <stdbool.h>
#include <stddef.h>

#define RTK_THREAD_STACK_SIZE (8u << 20)

#if defined(_WIN32)

#define WIN32_LEAN_AND_MEAN
#include <process.h>
#include <windows.h>

typedef SRWLOCK rtk_mutex;
typedef CONDITION_VARIABLE rtk_signal;
typedef HANDLE rtk_thread;

#define rtk_mutex_create InitializeSRWLock
#define rtk_mutex_destroy(mutex) ((void)(mutex))
#define rtk_mutex_lock AcquireSRWLockExclusive
#define rtk_mutex_unlock ReleaseSRWLockExclusive
#define rtk_signal_create InitializeConditionVariable
#define rtk_signal_destroy(signal) ((void)(signal))
#define rtk_signal_wait(signal, mutex) SleepConditionVariableSRW(signal, mutex, INFINITE, 0)
#define rtk_signal_broadcast WakeAllConditionVariable
/// What a thread's function returns. It returns 0.
#define RTK_THREAD_RESULT unsigned __stdcall

static inline bool rtk_thread_start(rtk_thread *thread, unsigned(__stdcall *run)(void *),
                                    void *argument)
{
    *thread = (HANDLE)_beginthreadex(NULL, RTK_THREAD_STACK_SIZE, run, argument,
                                     STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    return *thread != NULL;
}

static inline void rtk_thread_join(rtk_thread thread)
{
    WaitForSingleObject(thread, INFINITE);
    CloseHandle(thread);
}

#elif defined(__wasi__)

// No thread ever starts, so the caller runs every task and never waits.
typedef char rtk_mutex, rtk_signal, rtk_thread;

#define rtk_mutex_create(mutex) ((void)(mutex))
#define rtk_mutex_destroy(mutex) ((void)(mutex))
#define rtk_mutex_lock(mutex) ((void)(mutex))
#define rtk_mutex_unlock(mutex) ((void)(mutex))
#define rtk_signal_create(signal) ((void)(signal))
#define rtk_signal_destroy(signal) ((void)(signal))
#define rtk_signal_wait(signal, mutex) ((void)(signal), (void)(mutex))
#define rtk_signal_broadcast(signal) ((void)(signal))
#define RTK_THREAD_RESULT int
#define rtk_thread_start(thread, run, argument) ((void)(thread), (void)(run), false)
#define rtk_thread_join(thread) ((void)(thread))

#else

#include <pthread.h>
#include <signal.h>

typedef pthread_mutex_t rtk_mutex;
typedef pthread_cond_t rtk_signal;
typedef pthread_t rtk_thread;

#define rtk_mutex_create(mutex) pthread_mutex_init(mutex, NULL)
#define rtk_mutex_destroy pthread_mutex_destroy
#define rtk_mutex_lock pthread_mutex_lock
#define rtk_mutex_unlock pthread_mutex_unlock
#define rtk_signal_create(signal) pthread_cond_init(signal, NULL)
#define rtk_signal_destroy pthread_cond_destroy
#define rtk_signal_wait pthread_cond_wait
#define rtk_signal_broadcast pthread_cond_broadcast
#define RTK_THREAD_RESULT void *
#define rtk_thread_join(thread) pthread_join(thread, NULL)

static inline bool rtk_thread_start(rtk_thread *thread, void *(*run)(void *), void *argument)
{
    // The new thread blocks every signal, so that the host's own threads receive them.
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, RTK_THREAD_STACK_SIZE);
    bool started = pthread_create(thread, &attributes, run, argument) == 0;
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return started;
}

#endif

#endif
