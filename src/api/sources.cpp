// sync_add_source, sync_refresh_source and sync_drop_source.

#include "api/call.h"
#include "define/source.h"
#include "pg/session.h"

namespace tablesync::api {

// The server would log a failing statement, and with it the password.
TABLESYNC_FUNCTION_WITH(sync_add_source, /*hide_statement=*/true) {
  const pg::HiddenStatement hidden;
  call.Admit();
  const std::string name = core::Trim(call.Require("name"));
  return Int64GetDatum(define::AddSource(name, call.Require("uri"), call.Take("remote_schema"),
                                         call.TakeFlag("replace")));
}

TABLESYNC_FUNCTION(sync_refresh_source) {
  call.Admit();
  return Int64GetDatum(define::RefreshSource(core::Trim(call.Require("name"))));
}

TABLESYNC_FUNCTION(sync_drop_source) {
  call.Admit();
  define::DropSource(core::Trim(call.Require("name")));
  return kNothing;
}

}  // namespace tablesync::api
