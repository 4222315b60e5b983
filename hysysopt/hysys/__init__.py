"""HySyS: a systolic mesh and a micro-GA that search side by side and trade solutions."""
