#include "pg/guard.h"

#include <new>

namespace tablesync::pg {
namespace {

std::string OrEmpty(const char* text) { return text == nullptr ? "" : text; }

// Not inlined, so that its objects stay out of the frame that a longjmp returns to.
[[noreturn, gnu::noinline]] void Throw(ErrorData* data) {
  core::Error error(unpack_sql_state(data->sqlerrcode), OrEmpty(data->message), OrEmpty(data->hint),
                    OrEmpty(data->detail));
  error.context = OrEmpty(data->context);
  error.column = OrEmpty(data->column_name);
  error.constraint = OrEmpty(data->constraint_name);
  FreeErrorData(data);
  throw core::Error(std::move(error));
}

char* CopyOrNull(const std::string& text) noexcept {
  if (text.empty()) return nullptr;
  auto* copy = static_cast<char*>(
      palloc_extended(text.size() + 1, MCXT_ALLOC_NO_OOM | MCXT_ALLOC_HUGE));  // cannot longjmp
  if (copy != nullptr) std::memcpy(copy, text.c_str(), text.size() + 1);
  return copy;
}

void Report(int level, const std::string& message, const std::string& hint,
            const std::string& detail) {
  Guard([&] {
    ereport(level, errmsg_internal("%s", message.c_str()),
            detail.empty() ? 0 : errdetail_internal("%s", detail.c_str()),
            hint.empty() ? 0 : errhint("%s", hint.c_str()), errhidestmt(true),
            errhidecontext(true));
  });
}

}  // namespace

void internal::RunGuarded(void (*body)(void*), void* argument) {
  MemoryContext caller_context = CurrentMemoryContext;
  const uint32 held_interrupts = InterruptHoldoffCount;
  ErrorData* volatile server_error = nullptr;
  std::exception_ptr exception;
  PG_TRY();
  {
    try {
      body(argument);
    } catch (...) {
      exception = std::current_exception();
    }
  }
  PG_CATCH();
  {
    MemoryContextSwitchTo(caller_context);
    server_error = CopyErrorData();
    FlushErrorState();
    InterruptHoldoffCount = held_interrupts;
  }
  PG_END_TRY();
  if (exception) std::rethrow_exception(exception);
  if (server_error != nullptr) Throw(server_error);
}

core::Error CurrentError() {
  try {
    throw;
  } catch (const core::Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {core::sqlstate::kOutOfMemory, "out of memory"};
  } catch (const std::exception& error) {
    return {core::sqlstate::kInternal, std::string("unexpected exception: ") + error.what()};
  } catch (...) {
    return {core::sqlstate::kInternal, "unexpected exception"};
  }
}

ErrorData* internal::CurrentExceptionData() noexcept {
  static ErrorData data;
  data = ErrorData{};
  data.sqlerrcode = ERRCODE_OUT_OF_MEMORY;
  try {
    const core::Error error = CurrentError();
    const std::string& state = error.sqlstate;
    data.sqlerrcode = MAKE_SQLSTATE(state[0], state[1], state[2], state[3], state[4]);
    data.message = CopyOrNull(error.message);
    data.detail = CopyOrNull(error.detail);
    data.hint = CopyOrNull(error.hint);
    data.context = CopyOrNull(error.context);
  } catch (const std::bad_alloc&) {
    data.message = nullptr;
  }
  return &data;
}

void internal::Raise(ErrorData* error, bool hide_statement) {
  // A captured context already has the callers' lines.
  if (error->context != nullptr || hide_statement) error_context_stack = nullptr;
  ereport(ERROR, errcode(error->sqlerrcode),
          errmsg_internal("%s", error->message == nullptr ? "out of memory" : error->message),
          error->detail == nullptr ? 0 : errdetail_internal("%s", error->detail),
          error->hint == nullptr ? 0 : errhint("%s", error->hint),
          error->context == nullptr ? 0 : (errcontext("%s", error->context)),
          errhidestmt(hide_statement), errhidecontext(hide_statement));
  pg_unreachable();
}

void Notice(const std::string& message) { Report(NOTICE, message, {}, {}); }

void Warn(const std::string& message, const std::string& hint, const std::string& detail) {
  Report(WARNING, message, hint, detail);
}

}  // namespace tablesync::pg
