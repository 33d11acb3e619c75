// sync_add_source, sync_refresh_source and sync_drop_source.

#include "api/call.h"
#include "catalog/managed.h"
#include "catalog/version.h"
#include "define/capture.h"
#include "define/refresh.h"
#include "define/source.h"
#include "pg/compat.h"
#include "pg/session.h"

namespace tablesync::api {

// The server would log a failing statement, and with it the password.
TABLESYNC_FUNCTION_WITH(sync_add_source, /*hide_statement=*/true) {
  const pg::HiddenStatement hidden;
  call.Admit();
  const std::string name = core::Trim(call.Require("name"));
  const std::string uri = call.Require("uri");
  const bool replace = call.TakeFlag("replace");
  return Int64GetDatum(define::AddSource(name, uri, call.options(), replace));
}

TABLESYNC_FUNCTION(sync_refresh_source) {
  call.Admit();
  const std::string name = core::Trim(call.Require("name"));
  source::Sources sources(catalog::NotesOfServer);
  return Int64GetDatum(define::RefreshSource(name, sources));
}

TABLESYNC_FUNCTION(sync_drop_source) {
  call.Admit();
  define::DropSource(core::Trim(call.Require("name")));
  return kNothing;
}

TABLESYNC_FUNCTION(tablesync_log_state) {
  catalog::RequireCurrent();
  call.StartRows();
  const source::Server server = source::RequireServer(call.FirstText());
  const bool may_see =
      pg::ActsFor(ROLE_PG_MONITOR) || pg::Call(pg::compat::MayUseServer, server.oid, GetUserId());
  if (!may_see || !catalog::NotesOfServer(server.name).captures) return kNothing;
  const source::LogState state = define::InspectLog(server);
  call.AddRow({state.retained_bytes ? std::to_string(*state.retained_bytes) : pg::Value(),
               state.problem.empty() ? pg::Value() : state.problem});
  return kNothing;
}

}  // namespace tablesync::api
