"""Imported once by the process that test workers are forked from, which saves each of them five seconds."""

import celery.apps.worker
import celery.bin.celery
import celery.worker.consumer  # noqa: F401
import kombu.transport.redis  # noqa: F401

from squad_workers import llm

llm.preload()
