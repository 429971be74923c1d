SET @MYSQLDUMP_TEMP_LOG_BIN = @@SESSION.SQL_LOG_BIN;
SET @@SESSION.SQL_LOG_BIN= 0;
SET @@GLOBAL.GTID_PURGED=/*!80000 '+'*/ '63e9839c-0720-11f2-8356-02fc00000001:1-13';
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `nothing` (
  `a` char(2) COLLATE utf8mb4_unicode_ci DEFAULT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `odd values` (
  `key` int(5) unsigned zerofill DEFAULT NULL,
  `a``b` bigint unsigned DEFAULT NULL,
  `m` mediumint DEFAULT NULL,
  `f` float(7,2) DEFAULT NULL,
  `d` double DEFAULT NULL,
  `y` year DEFAULT NULL,
  `t` time DEFAULT NULL,
  `day` date DEFAULT NULL,
  `flag` bit(1) DEFAULT b'0',
  `bits` bit(12) DEFAULT NULL,
  `tags` set('a','b') COLLATE utf8mb4_unicode_ci DEFAULT NULL,
  `doc` json DEFAULT NULL,
  `raw` varbinary(20) DEFAULT NULL,
  `big` blob
) ENGINE=MyISAM DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
INSERT INTO `odd values` VALUES (00042,18446744073709551615,-8388608,1.25,1e-300,2024,'23:59:59','9999-12-31',_binary '',_binary '\'','a,b','{\"k\": \"a\\\"b\\\\\", \"n\": [1, null]}',_binary '\0\'\\\n\"',_binary 'Aé'),(NULL,0,NULL,NULL,-1.7976931348623157e308,NULL,NULL,NULL,_binary '\0',NULL,'',NULL,'',NULL);
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `orders` (
  `id` bigint NOT NULL AUTO_INCREMENT,
  `person` int unsigned NOT NULL,
  `state` enum('new','it''s paid') COLLATE utf8mb4_unicode_ci NOT NULL DEFAULT 'new',
  `total` decimal(12,2) unsigned DEFAULT '0.00',
  `placed` datetime(3) DEFAULT CURRENT_TIMESTAMP(3),
  `changed` timestamp NULL DEFAULT NULL ON UPDATE CURRENT_TIMESTAMP,
  PRIMARY KEY (`id`),
  KEY `buyer` (`person`),
  CONSTRAINT `buyer` FOREIGN KEY (`person`) REFERENCES `people` (`id`) ON DELETE CASCADE
) ENGINE=InnoDB AUTO_INCREMENT=10 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
INSERT INTO `orders` VALUES (7,1,'it\'s paid',1234567890.12,'2024-01-02 03:04:05.678',NULL),(9,2,'new',0.00,'1000-01-01 00:00:00.000',NULL);
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!50503 SET character_set_client = utf8mb4 */;
CREATE TABLE `people` (
  `id` int unsigned NOT NULL AUTO_INCREMENT,
  `name` varchar(40) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL COMMENT 'it''s shown',
  `email` varchar(200) CHARACTER SET latin1 COLLATE latin1_swedish_ci DEFAULT 'n\\a',
  `boss` int unsigned DEFAULT NULL,
  `active` tinyint(1) NOT NULL DEFAULT '1',
  `joined` timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP,
  `bio` text COLLATE utf8mb4_unicode_ci,
  PRIMARY KEY (`id`),
  UNIQUE KEY `by_name` (`name`),
  KEY `by_bio` (`bio`(10)),
  KEY `by_email` (`email`) USING BTREE COMMENT 'x',
  KEY `has_boss` (`boss`),
  FULLTEXT KEY `words` (`bio`),
  CONSTRAINT `has_boss` FOREIGN KEY (`boss`) REFERENCES `people` (`id`),
  CONSTRAINT `named` CHECK ((`name` <> _utf8mb4''))
) ENGINE=InnoDB AUTO_INCREMENT=4 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_unicode_ci ROW_FORMAT=DYNAMIC COMMENT='Who buys';
/*!40101 SET character_set_client = @saved_cs_client */;
INSERT INTO `people` VALUES (1,'O\'Brien','a\\b',3,1,'2024-02-29 10:00:00','line\none\r\n	tab \"q\" \0 \Z 50\\% \\_ ; -- /* x */ \\'),(2,'Zoë 日本 🙂',NULL,NULL,0,'2001-01-01 00:00:00',''),(3,'NULL','?',NULL,1,'2038-01-01 00:00:00',NULL);
SET @saved_cs_client     = @@character_set_client;
/*!50503 SET character_set_client = utf8mb4 */;
/*!50001 CREATE VIEW `spending` AS SELECT 
 1 AS `name`,
 1 AS `total`*/;
SET character_set_client = @saved_cs_client;
/*!50001 DROP VIEW IF EXISTS `spending`*/;
/*!50001 SET @saved_cs_client          = @@character_set_client */;
/*!50001 SET @saved_cs_results         = @@character_set_results */;
/*!50001 SET @saved_col_connection     = @@collation_connection */;
/*!50001 SET character_set_client      = utf8mb4 */;
/*!50001 SET character_set_results     = utf8mb4 */;
/*!50001 SET collation_connection      = utf8mb4_0900_ai_ci */;
/*!50001 CREATE ALGORITHM=UNDEFINED */
/*!50013 DEFINER=`root`@`localhost` SQL SECURITY DEFINER */
/*!50001 VIEW `spending` AS select `p`.`name` AS `name`,sum(`o`.`total`) AS `total` from (`people` `p` join `orders` `o` on((`o`.`person` = `p`.`id`))) where (`p`.`name` <> 'x\'y') group by `p`.`name` */;
/*!50001 SET character_set_client      = @saved_cs_client */;
/*!50001 SET character_set_results     = @saved_cs_results */;
/*!50001 SET collation_connection      = @saved_col_connection */;
SET @@SESSION.SQL_LOG_BIN = @MYSQLDUMP_TEMP_LOG_BIN;
