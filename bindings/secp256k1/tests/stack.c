/* Runs a call on a stack that the test can read afterwards. */
#define _GNU_SOURCE
#include <stddef.h>
#include <string.h>
#include <ucontext.h>

typedef size_t word;
typedef int function(word, word, word, word, word, word, word, word, word, word);

static function *callee;
static const word *a;
static int result;

static void start(void) {
    result = callee(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9]);
}

int call_on(void *stack, size_t size, function *target, const word *arguments) {
    static ucontext_t outer, inner;
    callee = target;
    a = arguments;
    getcontext(&inner);
    /* The call saves registers on its stack, so they must be alike from run to run. */
    memset(inner.uc_mcontext.gregs, 0, REG_RSP * sizeof(greg_t));
    inner.uc_stack.ss_sp = stack;
    inner.uc_stack.ss_size = size;
    inner.uc_link = &outer;
    makecontext(&inner, start, 0);
    swapcontext(&outer, &inner);
    return result;
}
