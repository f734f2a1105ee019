/* A stopped thread's registers, by their jobs in the System V and Linux conventions for x86-64. */
#include "trace/snapshot/copy.h"
#include "trace/snapshot/snapshot.h"

struct user_regs_struct *snapshot_registers(Snapshot *snapshot)
{
    return &snapshot->registers;
}

void snapshot_general_registers(const Snapshot *snapshot, uint64_t values[16])
{
    const struct user_regs_struct *r = &snapshot->registers;
    const uint64_t ordered[] = {r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp, r->rsp,
                                r->r8,  r->r9,  r->r10, r->r11, r->r12, r->r13, r->r14, r->r15};
    memcpy(values, ordered, sizeof ordered);
}

uint64_t snapshot_program_counter(const Snapshot *snapshot)
{
    return snapshot->registers.rip;
}

uint64_t snapshot_stack_pointer(const Snapshot *snapshot)
{
    return snapshot->registers.rsp;
}

uint64_t snapshot_thread_pointer(const Snapshot *snapshot)
{
    return snapshot->registers.fs_base;
}

uint64_t snapshot_call_argument(const Snapshot *snapshot, int index)
{
    const struct user_regs_struct *r = &snapshot->registers;
    return (const uint64_t[]){r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9}[index];
}

void snapshot_undo_system_call(Snapshot *snapshot)
{
    enum { SYSCALL_BYTES = 2 };
    snapshot->registers.rip -= SYSCALL_BYTES;
}

void snapshot_return_at_once(Snapshot *snapshot)
{
    struct user_regs_struct *r = &snapshot->registers;
    snapshot_read(snapshot, r->rsp, &r->rip, sizeof r->rip);
    r->rsp += sizeof r->rip;
}
