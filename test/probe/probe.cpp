// SQL functions that cross the border between C++ and the server in each way, for pg_regress,
// and one that measures the heap.

#include <malloc.h>

#include <stdexcept>

#include "pg/memory.h"
#include "pg/session.h"

extern "C" {
PG_MODULE_MAGIC;
PG_FUNCTION_INFO_V1(probe);
PG_FUNCTION_INFO_V1(probe_destructors);
PG_FUNCTION_INFO_V1(probe_heap_kilobytes);
}

namespace {

namespace pg = tablesync::pg;
using tablesync::core::Error;

int destructors = 0;

struct Counted {
  ~Counted() { ++destructors; }
};

void RaiseServerError() {
  ereport(ERROR, errcode(ERRCODE_DIVISION_BY_ZERO), errmsg("from the server: 100%%"),
          errdetail("A detail."), errhint("A hint."));
}

void Act(const std::string& action) {
  const Counted counted;
  if (action == "server error") pg::Call(RaiseServerError);
  if (action == "own error") throw Error("22023", "from C++: %s", "A hint.", "A detail.");
  if (action == "throw in guard") pg::Guard([] { throw Error("22023", "thrown in a guard"); });
  if (action == "nested guards") pg::Guard([] { pg::Call(RaiseServerError); });
  if (action == "bad_alloc") throw std::bad_alloc();
  if (action == "other exception") throw std::out_of_range("no such element");
  if (action == "recover") {
    try {
      pg::Subtransaction([] {
        const pg::ScratchMemory memory;
        const pg::Settings settings(tablesync::core::Options{{"work_mem", "77kB"}});
        Act("server error");
      });
    } catch (const Error& error) {
      pg::Notice("recovered from " + error.sqlstate + ", work_mem is " + std::to_string(work_mem));
    }
  }
}

}  // namespace

Datum probe(PG_FUNCTION_ARGS) {
  const char* action = text_to_cstring(PG_GETARG_TEXT_PP(0));
  pg::Entry([&] { Act(action); });
  PG_RETURN_VOID();
}

Datum probe_destructors(FunctionCallInfo /*fcinfo*/) {
  PG_RETURN_INT32(std::exchange(destructors, 0));
}

// Unlike the resident size, this leaves out memory that is free but has not gone back to the
// kernel.
Datum probe_heap_kilobytes(FunctionCallInfo /*fcinfo*/) {
  const struct mallinfo2 heap = mallinfo2();
  PG_RETURN_INT64(static_cast<int64>((heap.uordblks + heap.hblkhd) / 1024));
}
