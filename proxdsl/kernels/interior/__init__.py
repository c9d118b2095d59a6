"""The loops of the interior method."""
