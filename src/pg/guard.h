// The border between C++ exceptions and the server's longjmp.
//
// After catching an error that came from the server, either throw again or be outside the
// (sub)transaction that it broke.
#pragma once

#include <exception>
#include <type_traits>

#include "core/error.h"
#include "pg/server.h"

namespace tablesync::pg {

namespace internal {
void RunGuarded(void (*body)(void*), void* argument);
ErrorData* CurrentExceptionData() noexcept;
[[noreturn]] void Raise(ErrorData* error, bool hide_statement);
}  // namespace internal

// Calls the server, and turns its error into a core::Error. A longjmp out of `body` skips
// destructors, so `body` must hold no object that has one while it calls the server.
template <typename Body>
auto Guard(Body body) {
  using Result = std::invoke_result_t<Body>;
  if constexpr (std::is_void_v<Result>) {
    internal::RunGuarded([](void* argument) { (*static_cast<Body*>(argument))(); }, &body);
  } else {
    static_assert(std::is_trivially_destructible_v<Result>);
    Result result{};
    Guard([&] { result = body(); });
    return result;
  }
}

template <typename Function, typename... Arguments>
auto Call(Function function, Arguments... arguments) {
  return Guard([&] { return function(arguments...); });
}

// Wraps code that the server calls, and raises any exception as a server error once all
// destructors have run.
template <typename Body>
auto Entry(Body body, bool hide_statement = false) {
  ErrorData* error = nullptr;
  try {
    return body();
  } catch (...) {
    error = internal::CurrentExceptionData();
  }
  internal::Raise(error, hide_statement);
}

// For destructors. While an exception unwinds, the coming rollback releases server resources,
// and the server is in no state to be called.
template <typename Body>
void Release(Body body) noexcept {
  if (std::uncaught_exceptions() > 0) return;
  try {
    Guard(body);
  } catch (const core::Error& error) {
    ereport(FATAL, errmsg("pg_tablesync could not release a resource: %s", error.what()));
  }
}

// The exception being handled, whatever its type.
core::Error CurrentError();

void Notice(const std::string& message);
void Warn(const std::string& message, const std::string& hint = {}, const std::string& detail = {});

inline void CheckForInterrupts() {
  if (INTERRUPTS_PENDING_CONDITION()) Guard([] { CHECK_FOR_INTERRUPTS(); });
}

// A base for classes that own a resource, or that other objects point into.
class NonCopyable {
 public:
  NonCopyable() = default;
  NonCopyable(const NonCopyable&) = delete;
  NonCopyable& operator=(const NonCopyable&) = delete;

 protected:
  ~NonCopyable() = default;
};

}  // namespace tablesync::pg
