// Source rows on their way into the target's layout: checked, one per key, and converted.
#pragma once

#include "sync/conversion.h"
#include "sync/cursor.h"
#include "sync/target.h"

namespace tablesync::sync {

struct Intake {
  std::string condition;
  std::optional<Positions> only;  // layout columns wanted besides the key; the others are NULL
  Watermark* watermark = nullptr;
  std::function<void()> on_row;
};

class Incoming : public pg::RowStream {
 public:
  Incoming(const Plan& plan, const Target& target, Intake intake, source::ReadStats& stats);

  const pg::Row* Next() override;

 private:
  class Checked;
  struct Mapping {
    std::size_t position;  // in the layout
    Conversion conversion;
  };

  void FillConstants(const Plan& plan, const Target& target);

  pg::Arena memory_;
  source::ReadStats& stats_;
  source::Columns columns_;
  std::size_t key_width_;
  std::vector<Mapping> mappings_;
  bool converts_ = false;
  pg::Stream rows_;
  pg::RowBuffer row_;
  pg::Arena row_memory_;
};

}  // namespace tablesync::sync
