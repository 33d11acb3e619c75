// What a mode means. The engine asks a WritePolicy, and never the mode itself.
//
//   Mode      Reloads   A changed row    A row that the source lacks
//   mirror    no        is updated       is deleted, or marked
//   full      yes       is updated       goes with all the others
//   append    no        is ignored       is kept
//   upsert    no        is updated       is kept
//   history   no        gets a version   is closed, or kept
#pragma once

namespace tablesync::core {

enum class Mode { kMirror, kFull, kAppend, kUpsert, kHistory };
enum class OnDelete { kDelete, kMark, kKeep };  // the option on_delete

enum class OnChanged { kIgnore, kUpdate, kNewVersion };
enum class OnAbsent { kKeep, kDelete, kMark, kClose };

// Which of a target's rows a run removes, weakest first. The jobs that fill the same rows run
// under the strongest of their own and their table's.
enum class DeleteMode { kOff, kNonUpdated, kAll };

struct WritePolicy {
  [[nodiscard]] bool KeepsVersions() const { return on_changed == OnChanged::kNewVersion; }
  [[nodiscard]] bool OnlyInserts() const { return on_changed == OnChanged::kIgnore; }
  // Whether a run makes each row that it reads equal to the source's, in place.
  [[nodiscard]] bool UpdatesInPlace() const { return !reloads && on_changed == OnChanged::kUpdate; }
  // Whether a run looks for the rows that the source lacks. A reload need not.
  [[nodiscard]] bool RemovesAbsentRows() const { return !reloads && on_absent != OnAbsent::kKeep; }
  [[nodiscard]] DeleteMode ImpliedDeleteMode() const;

  bool operator==(const WritePolicy&) const = default;

  bool reloads = false;
  OnChanged on_changed = OnChanged::kUpdate;
  OnAbsent on_absent = OnAbsent::kKeep;
};

WritePolicy PolicyOf(Mode mode, OnDelete on_delete);

}  // namespace tablesync::core
