#include "source/pool.h"

#include "pg/session.h"

namespace tablesync::source {

Login LoginOf(const Server& server, const ServerNotes& notes) {
  core::Options login = LoginOptions(server);
  login.emplace("sslmode", notes.sslmode);
  return {server.driver->product, GetUserId(), login};
}

RemoteConnection& Pool::InSnapshot(const Server& server, const ServerNotes& notes,
                                   std::optional<int> lock_patience_ms) {
  const Login login = LoginOf(server, notes);
  if (!remote_.contains(login))
    remote_[login] = {.connection = server.driver->connect(server, notes)};
  Remote& remote = remote_.at(login);
  if (!std::exchange(remote.is_in_snapshot, true)) remote.connection->Begin();
  if (lock_patience_ms && !std::exchange(remote.limits_lock_waits, true))
    remote.connection->LimitLockWaits(*lock_patience_ms);
  return *remote.connection;
}

ChangeLog& Pool::Log(const Server& server, const ServerNotes& notes) {
  const Login login = LoginOf(server, notes);
  OpenLog& open = logs_[server.oid];
  if (!open.log || open.login != login || open.notes != notes)
    open = {
        .login = login, .notes = notes, .log = server.driver->open_log(server, notes, is_kept_)};
  return *open.log;
}

void Pool::CheckSnapshots() {
  for (const auto& [login, remote] : remote_) {
    if (remote.is_in_snapshot) remote.connection->CheckSnapshot();
  }
}

void Pool::Close() {
  logs_.clear();
  remote_.clear();
}

void Pool::EndSnapshots() {
  if (!is_kept_) {
    logs_.clear();
    // A group may have a source for each of a thousand tenants, so only the latest ones stay.
    const auto is_unused = [](const auto& entry) { return !entry.second.is_in_snapshot; };
    if (!std::all_of(remote_.begin(), remote_.end(), is_unused)) std::erase_if(remote_, is_unused);
  }
  for (auto& [login, remote] : remote_) {
    if (std::exchange(remote.is_in_snapshot, false)) remote.connection->End();
  }
}

bool Pool::AwaitChange(long milliseconds) {
  // Several logs take turns.
  constexpr long kTurnMilliseconds = 50;
  const long turn = logs_.size() == 1 ? milliseconds : kTurnMilliseconds;
  const TimestampTz end = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), milliseconds);
  while (GetCurrentTimestamp() < end) {
    if (logs_.empty()) pg::WaitForLatch(milliseconds);
    for (const auto& entry : logs_) {
      if (entry.second.log->AwaitChange(
              [&]() -> RemoteConnection& { return *remote_.at(entry.second.login).connection; },
              turn))
        return true;
    }
  }
  return false;
}

}  // namespace tablesync::source
