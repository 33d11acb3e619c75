#include "catalog/version.h"

namespace tablesync::catalog {
namespace {

pg::Value InstalledVersion() {
  return pg::ExecutePrepared(
             "SELECT extversion FROM pg_catalog.pg_extension"
             " WHERE extname OPERATOR(pg_catalog.=) 'pg_tablesync'")
      .Single();
}

}  // namespace

const char* LibraryVersion() { return TABLESYNC_VERSION; }

bool IsCurrent() { return InstalledVersion() == LibraryVersion(); }

void RequireCurrent() {
  const pg::Value installed = InstalledVersion();
  if (installed == LibraryVersion()) return;
  if (!installed) {
    throw core::Error(core::sqlstate::kWrongState, "CREATE EXTENSION is not committed yet");
  }
  throw core::Error(core::sqlstate::kWrongState,
                    "this database has pg_tablesync " + *installed + ", and the library is " +
                        LibraryVersion() + ": run ALTER EXTENSION pg_tablesync UPDATE",
                    "Jobs wait until then. If the library is the older one, restart the server.");
}

}  // namespace tablesync::catalog
