#include "sync/incoming.h"

#include "sync/chunks.h"
#include "sync/duplicates.h"

namespace tablesync::sync {

using core::Error;
namespace sqlstate = core::sqlstate;

class Incoming::Checked : public pg::RowStream {
 public:
  Checked(const Incoming& owner, pg::Stream rows, Intake intake, std::optional<std::size_t> cursor)
      : owner_(owner), rows_(std::move(rows)), intake_(std::move(intake)), cursor_(cursor) {}

  const pg::Row* Next() override {
    const pg::Row* row = rows_->Next();
    if (row == nullptr) return nullptr;
    for (std::size_t column = 0; column < owner_.key_width_; ++column) {
      if (!row->nulls[column]) continue;
      Error error(sqlstate::kNotNullViolation, "a key cannot be NULL",
                  "Correct the row, leave it out with a filter, or choose another key.");
      source::NameValue(error, owner_.columns_, column, owner_.key_width_, *row);
      throw Error(error);
    }
    if (intake_.watermark != nullptr && !row->nulls[*cursor_]) {
      intake_.watermark->Observe(row->values[*cursor_]);
    }
    if (intake_.on_row) intake_.on_row();
    return row;
  }

 private:
  const Incoming& owner_;
  pg::Stream rows_;
  Intake intake_;
  std::optional<std::size_t> cursor_;
};

Incoming::Incoming(const Plan& plan, const Target& target, Intake intake, source::ReadStats& stats)
    : stats_(stats), key_width_(plan.key.size()), row_(target.columns.size()) {
  const pg::UseMemory use(memory_.get());
  std::fill_n(row_->nulls, target.columns.size(), true);
  FillConstants(plan, target);

  source::Request request{{}, key_width_, intake.condition};
  for (const std::size_t source : target.sources) {
    const std::size_t position = *target.PositionOf(source);
    const bool in_key = position < key_width_;
    if (!in_key && intake.only &&
        std::find(intake.only->begin(), intake.only->end(), position) == intake.only->end()) {
      continue;
    }
    const pg::Attribute& column = target.columns[position];
    request.columns.push_back(source);
    mappings_.push_back({position, Conversion(column.name, plan.column(source).type, column.type,
                                              plan.spec.truncate_text && !in_key)});
    converts_ |= !mappings_.back().conversion.IsIdentity();
  }
  const bool may_repeat = !plan.key.empty() && !target.keys_are_unique;
  std::optional<std::size_t> cursor;
  if (plan.cursor && (may_repeat || intake.watermark != nullptr)) {
    cursor = std::find(request.columns.begin(), request.columns.end(), *plan.cursor) -
             request.columns.begin();
    if (cursor == request.columns.size()) request.columns.push_back(*plan.cursor);
  }
  for (const std::size_t source : request.columns) columns_.push_back(plan.column(source));

  rows_ = std::make_unique<Checked>(*this, ReadInChunks(plan, request, stats), std::move(intake),
                                    cursor);
  if (!may_repeat) return;
  std::vector<SortKey> key;
  for (std::size_t i = 0; i < key_width_; ++i) {
    // Keys need only be brought together, which the C collation does fastest.
    const pg::Type type = columns_[i].type;
    const bool by_target =
        type.IsString() && type.Base().oid != NAMEOID && IgnoresSpelling(target.columns[i]);
    key.push_back(by_target
                      ? SortKey{target.columns[i].type, target.columns[i].collation}
                      : SortKey{type, OidIsValid(type.Collation()) ? C_COLLATION_OID : InvalidOid});
  }
  rows_ = OneRowPerKey(*rows_, columns_, key, cursor);
}

void Incoming::FillConstants(const Plan& plan, const Target& target) {
  std::size_t position = key_width_;
  for (const Constant& constant : plan.constants) {
    const pg::Attribute& column = target.columns[position];
    const pg::Type unlimited{column.type.Base().oid};
    const Conversion conversion(column.name, unlimited, column.type, false);
    row_->nulls[position] = false;
    try {
      row_->values[position] = unlimited.FromText(constant.text);
      if (!conversion.IsIdentity()) {
        pg::Guard([&] { conversion.Apply(row_->values[position], row_->nulls[position]); });
      }
    } catch (Error& error) {
      error.message = "constant " + core::Quoted(constant.name) + ": " + error.message;
      throw;
    }
    ++position;
  }
}

const pg::Row* Incoming::Next() {
  const pg::Row* read = rows_->Next();
  if (read == nullptr) return nullptr;
  for (std::size_t i = 0; i < mappings_.size(); ++i) {
    row_->values[mappings_[i].position] = read->values[i];
    row_->nulls[mappings_[i].position] = read->nulls[i];
  }
  if (!converts_) return row_.get();

  row_memory_.Reset();
  const pg::UseMemory use(row_memory_.get());
  std::size_t column = 0;
  try {
    pg::Guard([&] {
      for (; column < mappings_.size(); ++column) {
        const auto& [position, conversion] = mappings_[column];
        if (conversion.IsIdentity()) continue;
        if (conversion.Apply(row_->values[position], row_->nulls[position]))
          ++stats_.values_changed;
      }
    });
  } catch (Error& error) {
    source::NameValue(error, columns_, column, key_width_, *read);
    if (error.hint.empty() && error.sqlstate.starts_with("22")) {
      error.hint = error.sqlstate == "22001"
                       ? "Widen the target column, or set truncate_text => true."
                       : "Change the target column's type, or convert the value in a query.";
    }
    throw;
  }
  return row_.get();
}

}  // namespace tablesync::sync
