// Loading the library: settings and, if it is preloaded, shared memory and the launcher.

#include "catalog/progress.h"
#include "catalog/run_log.h"
#include "pg/lock_watch.h"
#include "read/digest_match.h"
#include "worker/launcher.h"
#include "worker/shared.h"

extern "C" {
PG_MODULE_MAGIC;
}

namespace tablesync {
namespace {

shmem_request_hook_type next_request_hook = nullptr;
shmem_startup_hook_type next_startup_hook = nullptr;

void RequestSharedMemory() {
  if (next_request_hook != nullptr) next_request_hook();
  RequestAddinShmemSpace(worker::SharedMemorySize() + catalog::ProgressMemorySize());
}

void StartSharedMemory() {
  if (next_startup_hook != nullptr) next_startup_hook();
  pg::Entry(worker::AttachSharedMemory);
  pg::Entry(catalog::AllocateProgressMemory);
}

void DefineSettings() {
  DefineCustomIntVariable(
      "tablesync.max_workers", "Most scheduled runs at a time, in all databases.", nullptr,
      &worker::max_workers, worker::max_workers, 1, 1024, PGC_SIGHUP, 0, nullptr, nullptr, nullptr);
  DefineCustomBoolVariable("tablesync.scheduler", "Runs jobs on their schedules.",
                           "Turn it off on a restored copy that must not sync.",
                           &worker::scheduler_enabled, true, PGC_SIGHUP, 0, nullptr, nullptr,
                           nullptr);
  DefineCustomIntVariable("tablesync.log_retention", "How long runs stay in sync_runs.",
                          "-1 keeps them for ever.", &catalog::log_retention_minutes,
                          catalog::log_retention_minutes, -1, INT_MAX, PGC_SUSET, GUC_UNIT_MIN,
                          nullptr, nullptr, nullptr);
  DefineCustomIntVariable("tablesync.comparison_memory",
                          "Memory for comparing a source with its target.",
                          "A comparison that needs more uses temporary files.",
                          &read::comparison_memory_kb, read::comparison_memory_kb, 64,
                          MAX_KILOBYTES, PGC_USERSET, GUC_UNIT_KB, nullptr, nullptr, nullptr);
  DefineCustomIntVariable(
      "tablesync.lock_patience",
      "How long a run waits for a lock before it lets go of everything and tries again.",
      "-1 means half of deadlock_timeout, and at most 500 ms.", &pg::lock_patience_ms,
      pg::lock_patience_ms, -1, INT_MAX, PGC_USERSET, GUC_UNIT_MS, nullptr, nullptr, nullptr);
  MarkGUCPrefixReserved("tablesync");
}

std::string FoldCase(std::string_view name) {
  return pg::Call(str_tolower, name.data(), name.size(), DEFAULT_COLLATION_OID);
}

}  // namespace

// NOLINTNEXTLINE(bugprone-reserved-identifier): the server looks for this name
extern "C" PGDLLEXPORT void _PG_init() {
  pg::Entry([] {
    pg::Call(DefineSettings);
    core::SetCaseFolder(FoldCase);
    if (!process_shared_preload_libraries_in_progress || IsBinaryUpgrade) return;
    next_request_hook = std::exchange(shmem_request_hook, RequestSharedMemory);
    next_startup_hook = std::exchange(shmem_startup_hook, StartSharedMemory);
    worker::RegisterLauncher();
  });
}

}  // namespace tablesync
