"""Transforms from columns to terms: chosen by a spec, learned once from the data, and replayed."""
