/* A file. */
#pragma once
