#include "source/sources.h"

#include "pg/foreign_scans.h"
#include "pg/session.h"
#include "source/foreign_table.h"

namespace tablesync::source {

namespace {

std::vector<const Sources*> lenders;  // a run within a run comes last

}  // namespace

Sources::~Sources() { std::erase(lenders, this); }

RemoteConnection& Sources::Remote(const Server& server) {
  if (server.driver == nullptr) {
    core::Names products;
    for (const Driver* driver : Drivers()) products.push_back(driver->product);
    throw core::Error(core::sqlstate::kNotSupported,
                      "server " + core::Quoted(server.name) + " is none of " + core::Join(products),
                      "Leave out server, and write the query over its foreign tables.");
  }
  return pool_.InSnapshot(server, NotesOf(server), lock_patience_ms_);
}

const ServerNotes& Sources::NotesOf(const Server& server) {
  if (!notes_.contains(server.oid)) notes_.emplace(server.oid, find_notes_(server.name));
  return notes_.at(server.oid);
}

void Sources::LendToWrapper(const std::set<pg::ForeignRead>& reads) {
  for (const pg::ForeignRead& read : reads) {
    if (pg::WrapperOfServer(pg::Call(GetForeignTable, read.table)->serverid) != kOwnWrapper)
      continue;
    const pg::Table table = pg::DescribeTable(read.table, NoLock);
    const Server server = ServerOf(table).value();
    const pg::RoleSwitch role(read.role);
    RemoteConnection& connection = Remote(server);
    connection.LockBeforeSnapshot(" FROM " + RemoteNameOf(table, server).Sql(connection.dialect()));
    if (lent_.empty()) lenders.push_back(this);
    lent_[read] = &connection;
  }
}

bool Sources::LentMayMissRows(const std::set<pg::ForeignRead>& reads) const {
  return std::any_of(lent_.begin(), lent_.end(), [&](const auto& lent) {
    return reads.contains(lent.first) && lent.second->MayMissRows();
  });
}

RemoteConnection* Sources::LentFor(const pg::ForeignRead& read) {
  if (lenders.empty() || LocalConnection::CurrentFetch() == nullptr) return nullptr;
  const auto found = lenders.back()->lent_.find(read);
  return found == lenders.back()->lent_.end() ? nullptr : found->second;
}

bool Sources::IsLent(const RemoteConnection* connection) {
  return std::any_of(lenders.begin(), lenders.end(), [&](const Sources* lender) {
    return std::any_of(lender->lent_.begin(), lender->lent_.end(),
                       [&](const auto& lent) { return lent.second == connection; });
  });
}

void Sources::WatchWrapper(const std::set<pg::ForeignRead>& reads) {
  std::map<std::pair<Oid, Oid>, std::vector<WrappedTable>> by_login;
  for (const pg::ForeignRead& read : reads) {
    watched_.emplace(read.table, read.role);
    const pg::Table table = pg::DescribeTable(read.table, NoLock);
    const std::optional<Server> server = ServerOf(table);
    if (!server || server->driver->can_watch_wrapper == nullptr) continue;
    by_login[{server->oid, read.role}].push_back(
        {.remote_name = RemoteNameOf(table, *server), .attributes = table.attributes});
  }
  for (const auto& [login, tables] : by_login) {
    const pg::RoleSwitch role(login.second);
    const Server server = DescribeServer(login.first);
    if (!server.driver->can_watch_wrapper(server)) continue;
    try {
      Remote(server).WatchWrapper(tables);
    } catch (const ServerTooOld&) {
      continue;  // the wrapper is the only way to read such a server
    }
  }
}

void Sources::LimitWrapperWaits() {
  if (!lock_patience_ms_) return;
  std::set<std::pair<Oid, Oid>> limited;  // servers and roles
  for (const auto& [table, reader] : watched_) {
    const std::optional<Server> server = ServerOf(pg::DescribeTable(table, NoLock));
    if (!server || server->driver->limit_wrapper_waits == nullptr ||
        !limited.emplace(server->oid, reader).second)
      continue;
    const pg::RoleSwitch role(reader);
    server->driver->limit_wrapper_waits(table, *lock_patience_ms_);
  }
}

void Sources::CheckSnapshots() {
  // Those that only a function reads were not known when the source was described.
  std::set<pg::ForeignRead> unwatched = local_.foreign_scans();
  std::erase_if(unwatched,
                [this](const pg::ForeignRead& scan) { return watched_.contains(scan.table); });
  WatchWrapper(unwatched);

  std::set<std::pair<Oid, Oid>> checked;  // servers and roles
  for (const pg::ForeignRead& scan : local_.foreign_scans()) {
    const std::optional<Server> server = ServerOf(pg::DescribeTable(scan.table, NoLock));
    if (!server || server->driver->check_wrapper_snapshot == nullptr ||
        !checked.emplace(server->oid, scan.role).second)
      continue;
    const pg::RoleSwitch role(scan.role);
    server->driver->check_wrapper_snapshot(*server, scan.table);
  }
  local_.CheckSnapshot();
  pool_.CheckSnapshots();
}

}  // namespace tablesync::source
