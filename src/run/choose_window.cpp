#include "run/choose_window.h"

namespace tablesync::run {
namespace {

std::optional<int64> ChunkRows(const job::Plan& plan, bool is_first_load) {
  // Without a cursor, only a first load goes in chunks. A later run does better to compare.
  if (plan.spec.chunk_size == 0 || (!plan.cursor && !is_first_load)) return std::nullopt;
  // Few chunks, since a cursor without an index costs the source a scan for each.
  constexpr int64 kFewestRows = 100'000;
  constexpr double kMostChunks = 20;
  return plan.spec.chunk_size.value_or(
      std::max(kFewestRows, static_cast<int64>(plan.source.row_estimate / kMostChunks)));
}

}  // namespace

ChosenWindow ChooseWindow(const read::Context& context, const catalog::Checkpoint& checkpoint,
                          const RunOptions& options, bool target_is_empty, bool is_recheck) {
  const job::Plan& plan = context.plan;
  std::optional<int64> limit = is_recheck ? std::nullopt : plan.spec.max_rows;
  if (limit) *limit -= options.rows_of_earlier_chunks.value_or(0);
  const std::optional<int64> chunk =
      options.in_chunks && !is_recheck
          ? ChunkRows(plan, target_is_empty || !checkpoint.bookmark.empty())
          : std::nullopt;
  const bool stops_early = chunk && (!limit || *chunk < *limit);

  auto window = std::make_unique<read::Window>(
      context, checkpoint,
      read::WindowRequest{.limit = stops_early ? chunk : limit,
                          .resumes = options.Resumes() && !checkpoint.starts_over});
  if (stops_early && window->WasCut()) return {.window = std::move(window), .chunk_rows = chunk};
  if (plan.cursor || window->IsComplete()) return {.window = std::move(window)};
  // Each chunk had a snapshot of its own. Without a cursor, the last one therefore compares all
  // rows, so that the run leaves what the source held at one moment.
  return {.window = std::make_unique<read::Window>(context, checkpoint, read::WindowRequest{}),
          .rereads_chunks = true};
}

}  // namespace tablesync::run
