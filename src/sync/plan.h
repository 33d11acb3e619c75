// What a job reads: its source, and the columns, key and cursor chosen from it.
#pragma once

#include "catalog/definitions.h"
#include "source/reader.h"

namespace tablesync::sync {

using source::Positions;

struct Constant {
  std::string name;
  pg::Type type;
  std::string text;
};

struct PlanRequest {
  bool has_instances = false;
  pg::Value instance;
  bool follows_source = true;  // whether a managed foreign table may be altered
};

class Plan : pg::NonCopyable {
 public:
  // Describes the source of `connected`, which was made from the same options.
  Plan(const core::Options& options, source::Reader& connected, const PlanRequest& request);

  [[nodiscard]] const source::Column& column(std::size_t position) const {
    return reader.columns()[position];
  }
  [[nodiscard]] core::Names Names(const Positions& positions) const;

  // Columns that the user listed in `argument`, among those chosen.
  [[nodiscard]] Positions Find(const core::Names& names, const std::string& argument) const;

  [[nodiscard]] bool KeyIsUnique() const;
  [[nodiscard]] bool CursorIsUnique() const;
  // Whether the warehouse orders the cursor's values as the source does, and can count back.
  [[nodiscard]] bool CursorIsArithmetic() const;

  core::JobSpec spec;
  core::QualifiedName target;
  source::Reader& reader;
  Positions chosen;  // in the source's order
  Positions key;
  std::optional<std::size_t> cursor;
  std::vector<Constant> constants;

 private:
  void ChooseColumns();
  void ChooseKey();
  void ChooseCursor();
  [[nodiscard]] std::optional<std::size_t> DetectCursor() const;
  void CheckConsistency(const PlanRequest& request) const;
  [[nodiscard]] core::Names TargetKey() const;
};

std::vector<Constant> ParseConstants(const pg::Value& json);

// The settings under which a job's values and SQL mean the same for every caller.
core::Options PinnedSettings(const catalog::Definition& job);

}  // namespace tablesync::sync
