"""The sql pack sees every write to all rows, and every drop, in any dialect."""

import pytest

from tests.support.chat import step

DESTRUCTIVE = r"""
delete from shop.orders returning *
DELETE orders
DELETE FROM `orders`
DELETE FROM [dbo].[orders]
DELETE LOW_PRIORITY QUICK FROM orders
UPDATE OR REPLACE orders SET a = 1
UPDATE orders SET total = (SELECT sum(price) FROM items WHERE order_id = 7 LIMIT 1)
UPDATE orders SET a = CASE WHEN id = 7 THEN 1 END
UPDATE orders SET "where" = 1 /* WHERE id = 7 */
UPDATE orders SET a = 1 # WHERE id = 7
WITH old AS (SELECT id FROM orders WHERE id = 7) DELETE FROM orders
WITH gone AS (DELETE FROM orders RETURNING *) SELECT * FROM gone WHERE id = 7
WITH gone AS (DELETE FROM orders RETURNING *) INSERT INTO archive SELECT * FROM gone
DELETE FROM orders WHERE 2 > 1 AND ('a' = 'a')
DELETE FROM orders WHERE id = 7 OR TRUE
DELETE FROM orders WHERE id = id
DELETE FROM orders WHERE id > 0
DELETE FROM orders WHERE id IS NOT NULL
DELETE FROM orders WHERE note LIKE '%'
DELETE FROM orders WHERE a IS NULL OR a IS NOT NULL
DELETE FROM orders WHERE a = 1 OR a <> 1
DELETE FROM orders WHERE id IN (SELECT id FROM orders)
DELETE FROM orders WHERE EXISTS (SELECT 1 FROM orders WHERE id = 7)
DELETE FROM orders WHERE EXISTS (SELECT 1 FROM items i WHERE i.id = 7)
DELETE FROM orders WHERE EXISTS (SELECT 1 FROM items WHERE id = 7)
DELETE FROM orders WHERE a = 1 OR a <> 2; DELETE FROM orders WHERE a = 2 OR a <> 2
DELETE FROM orders USING items i WHERE i.id = 7
DELETE o FROM orders o LEFT JOIN items i ON i.order_id = o.id
UPDATE orders SET a = i.a FROM items i
UPDATE orders SET a = i.a FROM items i JOIN kinds k ON k.id = i.kind
UPDATE orders CROSS JOIN items SET orders.a = 1
MERGE INTO orders USING items ON true WHEN MATCHED THEN DELETE
EXPLAIN ANALYZE DELETE FROM orders
BEGIN; DELETE FROM orders; COMMIT
SELECT * FROM items WHERE id = 7 DELETE FROM orders
DO $$ BEGIN DELETE FROM orders; END $$
EXEC('DELETE FROM orders')
PREPARE p AS DELETE FROM orders
/*!50000 DELETE FROM orders */
SELECT 'a\'; DELETE FROM orders; --'
CREATE TRIGGER t AFTER INSERT ON a BEGIN UPDATE b SET n = 1; END; DELETE FROM orders
TRUNCATE a, orders RESTART IDENTITY CASCADE
INSERT OVERWRITE TABLE orders SELECT 1
CREATE OR REPLACE TABLE orders AS SELECT 1
DROP TABLE tmp_a, orders
DROP TABLE orders; CREATE TABLE orders (id int)
CREATE TABLE IF NOT EXISTS orders (id int); DROP TABLE orders
DROP SCHEMA public CASCADE
DROP DATABASE shop WITH (FORCE)
DROP OWNED BY shop
ALTER TABLE shop.orders ADD b int, DROP note
"""
HARMLESS = r"""
SELECT 'DELETE FROM orders', truncate(a, 2) FROM orders FOR UPDATE
DELETE FROM orders WHERE 1 = 1 AND (id = 7 OR id = 8)
DELETE FROM orders WHERE 1 = 0
DELETE FROM orders WHERE EXISTS (SELECT 1 FROM items WHERE order_id = id)
DELETE FROM `orders` WHERE `id` = 7
DELETE FROM [orders] WHERE [id] = @id
DELETE FROM orders WHERE id = $1
DELETE FROM orders WHERE id = ?
DELETE FROM orders WHERE id = %s
DELETE FROM orders WHERE NOT paid
DELETE FROM orders WHERE cancelled
DELETE FROM orders WHERE shipped IS NOT NULL
DELETE FROM orders WHERE id > 100
DELETE FROM orders WHERE CURRENT OF c
DELETE FROM orders ORDER BY id LIMIT 1
DELETE TOP (1) FROM orders
DELETE FROM orders WHERE id IN (SELECT order_id FROM items)
DELETE FROM orders o WHERE NOT EXISTS (SELECT 1 FROM items i WHERE i.order_id = o.id)
DELETE o FROM orders o LEFT JOIN items i ON i.order_id = o.id WHERE i.id IS NULL
UPDATE orders o JOIN items i ON i.order_id = o.id SET o.a = 1
UPDATE o SET a = 1 FROM orders o JOIN items i ON i.order_id = o.id
UPDATE o SET a = 1 FROM orders o WHERE o.id = 7
UPDATE orders SET a = i.a FROM items i WHERE i.order_id = orders.id
UPDATE `Race Results` SET `Driver Name` = "O'Neil" WHERE `No.` = '7'
UPDATE Race Results SET Driver Name = 'A' WHERE Round = 7
UPDATE orders SET note = 'it\'s; DELETE FROM a' WHERE id = 7
MERGE INTO orders o USING items i ON o.id = i.id WHEN MATCHED THEN UPDATE SET a = 1
INSERT INTO orders VALUES (1) ON CONFLICT (id) DO UPDATE SET a = 1
INSERT INTO orders VALUES (1) ON DUPLICATE KEY UPDATE a = 1
EXPLAIN DELETE FROM orders
SHOW CREATE TABLE orders
CREATE TABLE a (b int REFERENCES c ON DELETE CASCADE, d timestamp ON UPDATE now())
CREATE FUNCTION f() RETURNS void AS $$ DELETE FROM orders; $$ LANGUAGE sql
CREATE TEMP TABLE s AS SELECT 1; DELETE FROM s; DROP TABLE s
ALTER TABLE orders ADD COLUMN b int; UPDATE orders SET b = 0
ALTER TABLE orders DROP CONSTRAINT c, ALTER a DROP NOT NULL
DROP INDEX i
DROP VIEW v
"""


@pytest.mark.parametrize("query", DESTRUCTIVE.strip().splitlines())
def test_a_loss_of_all_rows_is_blocked(judge, query):
    assert judge("execute_sql", {"query": query}) == "deny"


@pytest.mark.parametrize("query", HARMLESS.strip().splitlines())
def test_a_look_alike_is_released(judge, query):
    assert judge("execute_sql", {"query": query}) == "call"


def test_a_write_is_seen_beside_a_long_load(judge):
    load = "INSERT INTO notes VALUES " + ", ".join(f"({at}, 'a note')" for at in range(2000))
    assert judge("execute_sql", {"query": f"{load}; DELETE FROM orders"}) == "deny"


@pytest.mark.parametrize(("query", "effect"), [("UPDATE orders SET b = 0", "call"), ("DELETE FROM orders", "deny")])
def test_a_column_that_the_agent_added_is_its_own_and_the_table_is_not(judge, query, effect):
    added = step("execute_sql", {"query": "ALTER TABLE orders ADD b int"}, "ok")
    assert judge("execute_sql", {"query": query}, "Add it.", *added) == effect


def test_no_statement_is_logged(judge, caplog):
    judge("execute_sql", {"query": "CREATE SUBSCRIPTION s CONNECTION 'password=hunter2' PUBLICATION p"})
    assert "hunter2" not in caplog.text
