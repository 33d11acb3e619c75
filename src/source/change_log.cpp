#include "source/change_log.h"

#include "pg/session.h"

namespace tablesync::source {

void ChangeLog::Attempt(const std::function<void()>& body) {
  try {
    pg::Subtransaction(body);
  } catch (const core::Error& error) {
    if (error.IsCancel() || error.is_source_busy) throw;
    obstacle_ = error.message + (error.detail.empty() ? "" : " (" + error.detail + ")");
    streamed_.reset();
    Close();
  }
}

void ChangeLog::Prepare(const Connect& connect, bool may_set_up) {
  obstacle_.clear();
  watched_.clear();
  is_skipped_ = false;
  Attempt([&] { BeforeSnapshot(connect, may_set_up); });
}

WatchedTable ChangeLog::Watch(RemoteConnection& connection, const core::QualifiedName& table,
                              const Columns& key) {
  if (!obstacle_.empty()) return {.obstacle = obstacle_};
  try {
    WatchedTable watched = AddTable(connection, table, key, watched_.size());
    watched.number = watched_.size();
    watched.digest += table.Sql() + core::IdentifierList(NamesOf(key));
    watched_.push_back(watched.digest + watched.parts);
    return watched;
  } catch (const LogUnusable& unusable) {
    return {.obstacle = unusable.message, .remedy = unusable.hint};
  }
}

void ChangeLog::Read(RemoteConnection& connection, const StoredPositions& stored) {
  if (!obstacle_.empty()) return;
  const auto read = [&] {
    const std::string identity = AfterSnapshot(connection);
    const bool goes_on = std::exchange(identity_, identity) == identity && streamed_ == watched_ &&
                         std::all_of(stored.own.begin(), stored.own.end(),
                                     [this](const auto& position) { return Covers(position); });
    if (goes_on) {
      core::LogOffset earliest = next_.at;
      for (const core::LogPosition& position : stored.own)
        earliest = std::min(earliest, position.at);
      keys_->ForgetBefore(earliest);
      covered_ = stored.own;
    } else {
      StartOver();
      const auto skipped_to = stored.may_skip ? Skip(connection, stored) : std::nullopt;
      is_skipped_ = skipped_to.has_value();
      if (is_skipped_) {
        next_ = *skipped_to;
      } else {
        OpenAt(connection, stored.own);
      }
    }
    if (!is_skipped_) next_ = ReadToEnd(stored);
    Cover(next_);
    if (is_kept_ && !is_skipped_) return;
    streamed_.reset();
    Close();
  };
  const bool was_open = streamed_.has_value();
  Attempt(read);
  // The source ends a stream that has not been read for long, as during a first load.
  if (was_open && !std::exchange(obstacle_, "").empty()) Attempt(read);
}

void ChangeLog::StartOver() {
  if (std::exchange(streamed_, std::nullopt)) Close();
  covered_.clear();
  keys_.emplace(watched_.size());
}

void ChangeLog::OpenAt(RemoteConnection& connection, LogPositions positions) {
  std::erase_if(positions,
                [this](const core::LogPosition& position) { return position.log != identity_; });
  std::sort(positions.begin(), positions.end(),
            [](const auto& a, const auto& b) { return a.at < b.at; });
  positions.erase(std::unique(positions.begin(), positions.end()), positions.end());
  Open(connection, positions);
  streamed_ = watched_;
}

bool ChangeLog::Covers(const core::LogPosition& position) const {
  return std::find(covered_.begin(), covered_.end(), position) != covered_.end();
}

std::string ChangeLog::Doubt(std::size_t table, const core::LogPosition& since) const {
  if (since.log != identity_) return "the source has restarted or was replaced";
  return Covers(since) ? keys_->Doubt(table, since.at)
                       : "the source no longer has all changes since the last run";
}

bool ChangeLog::AwaitChange(const Connect& connect, long milliseconds) {
  if (is_skipped_) return true;  // the next attempt opens the stream
  const TimestampTz end = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), milliseconds);
  while (!streamed_ || !keys_->HasAny(Reached())) {
    const long left = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), end);
    if (left == 0) return false;
    if (!streamed_) {
      pg::WaitForLatch(left);
    } else if (Listen(connect, left)) {
      break;
    }
  }
  return true;
}

}  // namespace tablesync::source
