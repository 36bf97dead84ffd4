// libFuzzer's limits are in wall time, which on a busy machine cuts a run short and makes up hangs.
// The linker puts this in front of every input, to count processor time instead.
#include <signal.h>
#include <sys/time.h>
#include <time.h>

#include "fuzz/fuzz.h"

#define MOST_SECONDS_PER_INPUT 30

int __real_LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int __wrap_LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void hang(int signal_number)
{
    (void)signal_number;
    abort();
}

int __wrap_LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    signal(SIGPROF, hang);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = MOST_SECONDS_PER_INPUT}, NULL);
    int result = __real_LLVMFuzzerTestOneInput(data, size);
    const char *seconds = getenv("RTK_FUZZ_SECONDS");
    if (seconds != NULL && (double)clock() / CLOCKS_PER_SEC >= atof(seconds)) {
        raise(SIGUSR1); // asks libFuzzer to finish
    }
    return result;
}
