/* An alternate stack for unwinding, which needs more than a coroutine or a small thread may have
 * left. */
#pragma once

#ifdef __x86_64__
/* Calls a function on the stack that ends at `top`, which is aligned to 16 bytes. The unwinder can
 * follow it back. Signals must be blocked, since their handlers expect the thread's own stack. */
__attribute__((naked, noinline, unused)) static void
call_on_side_stack(__attribute__((unused)) void *argument,
                   __attribute__((unused)) void (*function)(void *),
                   __attribute__((unused)) void *top)
{
    __asm__("push %rbp\n"
            ".cfi_def_cfa_offset 16\n"
            ".cfi_offset %rbp, -16\n"
            "mov %rsp, %rbp\n"
            ".cfi_def_cfa_register %rbp\n"
            "mov %rdx, %rsp\n"
            "call *%rsi\n"
            "leave\n"
            ".cfi_def_cfa %rsp, 8\n"
            "ret");
}
#else
static inline void call_on_side_stack(void *argument, void (*function)(void *), void *top)
{
    (void)top;
    function(argument);
}
#endif
