#include "pg/session.h"

#include "pg/memory.h"

namespace tablesync::pg {
namespace {

std::function<void()> on_wait;

std::optional<TimestampTz> active_deadline;
volatile sig_atomic_t deadline_fired = 0;

void CancelStatement() {
  deadline_fired = 1;
  kill(MyProcPid, SIGINT);
}

void Arm(std::optional<TimestampTz> time) {
  static const TimeoutId timeout = RegisterTimeout(USER_TIMEOUT, CancelStatement);
  active_deadline = time;
  if (time) {
    enable_timeout_at(timeout, *time);
  } else {
    disable_timeout(timeout, false);
  }
}

}  // namespace

void Subtransaction(const std::function<void()>& body) {
  MemoryContext context = CurrentMemoryContext;
  ResourceOwner owner = CurrentResourceOwner;
  const auto restore = [&] {
    MemoryContextSwitchTo(context);
    CurrentResourceOwner = owner;
  };
  Call(BeginInternalSubTransaction, nullptr);
  try {
    {
      const ScratchMemory memory;  // a child of the subtransaction's, so a rollback frees it too
      body();
    }
    Call(ReleaseCurrentSubTransaction);
  } catch (...) {
    MemoryContextSwitchTo(context);
    Call(RollbackAndReleaseCurrentSubTransaction);
    restore();
    throw;
  }
  restore();
}

std::optional<core::Error> TrySubtransaction(
    const std::function<void()>& body, const std::function<bool(const core::Error&)>& is_expected) {
  try {
    Subtransaction(body);
    return std::nullopt;
  } catch (const core::Error& error) {
    if (!is_expected(error)) throw;
    return error;
  }
}

void Transaction(const std::function<void()>& body) {
  const UseMemory restore(CurrentMemoryContext);
  try {
    Guard([] {
      SetCurrentStatementStartTimestamp();
      StartTransactionCommand();
      PushActiveSnapshot(GetTransactionSnapshot());
    });
    body();
    Guard([] {
      PopActiveSnapshot();
      CommitTransactionCommand();
      pgstat_report_stat(false);
    });
  } catch (...) {
    Call(AbortOutOfAnyTransaction);
    throw;
  }
}

void Rehearse(const std::function<void()>& body) {
  struct Done {};
  try {
    Subtransaction([&] {
      body();
      throw Done();
    });
  } catch (const Done&) {
    return;
  }
}

Settings::Settings(const core::Options& values) : nest_level_(NewGUCNestLevel()) {
  for (const auto& [name, value] : values) {
    Call(set_config_option, name.c_str(), value.c_str(), PGC_USERSET, PGC_S_SESSION,
         GUC_ACTION_SAVE, true, 0, false);
  }
}

// Ends the level as an abort would, which also undoes a plain SET by a trigger or after_sql.
Settings::~Settings() { AtEOXact_GUC(false, nest_level_); }

void UseWorkerDefaults() {
  Call(SetConfigOption, "default_transaction_isolation", "read committed", PGC_SUSET,
       PGC_S_OVERRIDE);
  Call(SetConfigOption, "default_transaction_read_only", "off", PGC_SUSET, PGC_S_OVERRIDE);
  Call(SetConfigOption, "search_path", "pg_catalog", PGC_SUSET, PGC_S_OVERRIDE);
  if (PG_VERSION_NUM >= 170000) {
    Call(SetConfigOption, "transaction_timeout", "0", PGC_SUSET, PGC_S_OVERRIDE);
  }
}

RoleSwitch::RoleSwitch(Oid role) {
  GetUserIdAndSecContext(&previous_role_, &previous_context_);
  if (role == previous_role_) return;
  SetUserIdAndSecContext(
      role, previous_context_ | SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);
}

std::string RoleName(Oid role) { return Call(GetUserNameFromId, role, false); }

Oid FindRole(const std::string& name) { return Call(get_role_oid, name.c_str(), true); }

bool ActsFor(Oid role) { return Call(has_privs_of_role, GetUserId(), role); }

int WaitForSocket(pgsocket socket, int events, long milliseconds) {
  if (on_wait) on_wait();
  events |= WL_LATCH_SET | WL_EXIT_ON_PM_DEATH | (milliseconds >= 0 ? WL_TIMEOUT : 0);
  return Guard([&] {
    CHECK_FOR_INTERRUPTS();
    const int occurred =
        WaitLatchOrSocket(MyLatch, events, socket, milliseconds, PG_WAIT_EXTENSION);
    ResetLatch(MyLatch);
    CHECK_FOR_INTERRUPTS();
    return occurred;
  });
}

int WaitForLatch(long milliseconds) { return WaitForSocket(PGINVALID_SOCKET, 0, milliseconds); }

WaitObserver::WaitObserver(std::function<void()> visit)
    : outer_(std::exchange(on_wait, std::move(visit))) {}

WaitObserver::~WaitObserver() { on_wait = std::move(outer_); }

Deadline::Deadline(std::optional<TimestampTz> time) : time_(time), outer_(active_deadline) {
  if (!time_ || (outer_ && *outer_ <= *time_)) {
    time_.reset();
    return;
  }
  deadline_fired = 0;
  Guard([this] { Arm(time_); });
}

Deadline::~Deadline() {
  if (!time_) return;
  // A cancel that came too late to stop the work must not hit what follows it.
  Arm(std::nullopt);
  if (deadline_fired != 0) QueryCancelPending = 0;
  deadline_fired = 0;
  Arm(outer_);
}

bool Deadline::Fired() const { return time_ && deadline_fired != 0; }

}  // namespace tablesync::pg
