"""Operations on tensors. Nothing here is learnt."""
