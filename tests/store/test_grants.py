from terret.store.grants import expire_grants, find_grants, write_grants


def test_a_grant_lasts_until_it_expires_and_is_not_shortened_by_a_second(database):
    lasting, brief, unknown = (bytes([byte]) * 16 for byte in (0, 255, 7))
    for new in ({lasting: None, brief: 1_900_000_000.5}, {lasting: 5.0}):
        with database.writing() as connection:
            write_grants(connection, new)
    with database.writing() as connection:
        assert expire_grants(connection, 1_900_000_000.0, 10) == 0
    assert set(database.read(find_grants, [lasting, brief, unknown])) == {lasting, brief}
    with database.writing() as connection:
        assert expire_grants(connection, 1_900_000_001.0, 10) == 1
    assert database.read(find_grants, [lasting, brief]) == [lasting]
