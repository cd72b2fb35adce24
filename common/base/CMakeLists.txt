reprise_library(base PUBLIC
  absl::check absl::cord absl::flat_hash_map absl::log absl::status absl::status_macros absl::statusor absl::str_format
  absl::strings absl::synchronization absl::time)
