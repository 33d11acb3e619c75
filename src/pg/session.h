// Transactions, roles, settings and waits.
#pragma once

#include "core/options.h"
#include "pg/guard.h"

namespace tablesync::pg {

// Both roll back and throw again if `body` throws. Transaction is for background workers.
void Subtransaction(const std::function<void()>& body);
void Transaction(const std::function<void()>& body);

// A subtransaction that may fail. Returns an error that `is_expected`, and throws any other.
std::optional<core::Error> TrySubtransaction(
    const std::function<void()>& body, const std::function<bool(const core::Error&)>& is_expected);

// Runs `body` in a subtransaction, and rolls that back.
void Rehearse(const std::function<void()>& body);

// Settings that last as long as the object.
class Settings : NonCopyable {
 public:
  explicit Settings(const core::Options& values);
  ~Settings();

 private:
  int nest_level_;
};

// Undoes what a database's or role's defaults could do to our own transactions.
void UseWorkerDefaults();

class HeldInterrupts : NonCopyable {
 public:
  HeldInterrupts() { HOLD_INTERRUPTS(); }
  ~HeldInterrupts() { RESUME_INTERRUPTS(); }
};

// Keeps the client's statement, and those of the functions that called us, out of all messages.
class HiddenStatement : NonCopyable {
 public:
  ~HiddenStatement() {
    debug_query_string = statement_;
    error_context_stack = callers_;
  }

 private:
  const char* statement_ = std::exchange(debug_query_string, nullptr);
  ErrorContextCallback* callers_ = std::exchange(error_context_stack, nullptr);
};

// Acts as `role`. If that is another role than the current one, its code is kept from changing
// the session, as in REFRESH MATERIALIZED VIEW.
class RoleSwitch : NonCopyable {
 public:
  explicit RoleSwitch(Oid role);
  ~RoleSwitch() { SetUserIdAndSecContext(previous_role_, previous_context_); }

 private:
  Oid previous_role_ = InvalidOid;
  int previous_context_ = 0;
};

std::string RoleName(Oid role);
Oid FindRole(const std::string& name);
bool ActsFor(Oid role);

// Both act on cancel requests. They return the events that occurred; a negative time is for ever.
int WaitForSocket(pgsocket socket, int events, long milliseconds = -1);
int WaitForLatch(long milliseconds);

// While this object lives, those two call `visit` before each wait.
class WaitObserver : NonCopyable {
 public:
  explicit WaitObserver(std::function<void()> visit);
  ~WaitObserver();

 private:
  std::function<void()> outer_;
};

// Cancels the running statement at a given time. The earliest of nested deadlines counts.
class Deadline : NonCopyable {
 public:
  explicit Deadline(std::optional<TimestampTz> time);
  ~Deadline();

  // Whether the cancel that is being handled came from this deadline.
  [[nodiscard]] bool Fired() const;

 private:
  std::optional<TimestampTz> time_, outer_;
};

}  // namespace tablesync::pg
